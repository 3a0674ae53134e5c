/*
 * resync_decode.h
 *		Turns the rows of a resync into events.
 */
#ifndef FILTERDECODE_RESYNC_DECODE_H
#define FILTERDECODE_RESYNC_DECODE_H

#include "pipeline/output_state.h"
#include "resync/resync_wal.h"

extern void refill_deliver(Stream *stream, const TablePlan *plan, Parcel *parcel);

#endif

/*
 * resync_decode.h
 *		Turns the rows of a resync into events.
 */
#ifndef FILTERDECODE_RESYNC_DECODE_H
#define FILTERDECODE_RESYNC_DECODE_H

#include "pipeline/output_state.h"
#include "resync/resync_wal.h"

extern void resync_decode_rows(OutputState *output, const TablePlan *plan, ResyncChunk *chunk);

#endif

/*
 * refill.h
 *		Turns the rows of a resync into events.
 */
#ifndef FILTERDECODE_REFILL_H
#define FILTERDECODE_REFILL_H

#include "carrier.h"
#include "stream.h"

extern void refill_deliver(Stream *stream, const TablePlan *plan, Parcel *parcel);

#endif

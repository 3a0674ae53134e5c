/*
 * prefilter.h
 *		Drops the records that would give no event, before the server queues them.
 */
#ifndef FILTERDECODE_PREFILTER_H
#define FILTERDECODE_PREFILTER_H

#include "pipeline/ddl_tracker.h"

typedef struct Prefilter Prefilter;

extern Prefilter *prefilter_create(DdlTracker *tracker);
extern bool prefilter_drops_record(Prefilter *prefilter);
extern int64 prefilter_take_dropped(Prefilter *prefilter, const ReorderBufferChange *change);

#endif

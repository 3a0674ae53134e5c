/*
 * resync_decode.h
 *		Turns the rows of a resync into events.
 */
#ifndef FILTERDECODE_RESYNC_DECODE_H
#define FILTERDECODE_RESYNC_DECODE_H

#include "replication/logical.h"

#include "pipeline/ddl_tracker.h"
#include "pipeline/output_state.h"
#include "plan/table_plan_cache.h"

typedef struct ResyncDecoder ResyncDecoder;

extern ResyncDecoder *resync_decoder_create(LogicalDecodingContext *ctx, OutputState *output,
											TablePlanCache *plans, DdlTracker *ddl);
extern bool resync_decode_insert(ResyncDecoder *decoder, Relation relation, HeapTuple tuple);
extern void resync_decode_abort(ResyncDecoder *decoder, const ReorderBufferTXN *txn);

#endif

/*
 * decoder.h
 *		Feeds a stream from the WAL.
 */
#ifndef FILTERDECODE_DECODER_H
#define FILTERDECODE_DECODER_H

#include "replication/logical.h"

#include "pipeline/output_state.h"
#include "plan/table_plan_cache.h"
#include "resync/resync_spool.h"

typedef struct Decoder
{
	LogicalDecodingContext *ctx;
	OutputState *output;
	TablePlanCache *plans;
	ResyncSpool *spool;
	int changes_since_progress;
	bool arrival_pending; /* the plans have yet to hear of the transaction */
} Decoder;

extern Decoder *decoder_start(LogicalDecodingContext *ctx);
extern bool decoder_wants_origin(Decoder *decoder, RepOriginId origin);
extern void decoder_begin(Decoder *decoder, ReorderBufferTXN *txn);
extern void decoder_change(Decoder *decoder, Relation relation, ReorderBufferChange *change);
extern void decoder_truncate(Decoder *decoder, int nrelations, Relation relations[],
							 ReorderBufferChange *change);
extern void decoder_message(Decoder *decoder, const Message *message);
extern void decoder_txn_step(Decoder *decoder, const TxnStep *txn_step);
extern void decoder_commit(Decoder *decoder, XLogRecPtr commit_lsn);

#endif

/*
 * stream_stats.h
 *		Adds what each transaction has done to its slot's statistics.
 */
#ifndef FILTERDECODE_STREAM_STATS_H
#define FILTERDECODE_STREAM_STATS_H

#include "replication/logical.h"

#include "format/format.h"
#include "stats/stats_file.h"

typedef struct StreamStats
{
	LogicalDecodingContext *ctx;
	MemoryContext context;
	SlotStats slot;
	bool is_walsender; /* as opposed to an SQL function */
	XLogRecPtr counted_before; /* by earlier readers */
	uint64 generation; /* of the StatsRefs that are valid */
	TableStats *pending; /* the first of those with a pending delta */
	List *streamed; /* a StreamedTxn for each that is open */
	struct StreamedTxn *block; /* the one being sent, or NULL */
	TransactionId subtransaction; /* of that, whose deltas are pending */
	bool may_await_prepared; /* some table may have a reloaded_by */
} StreamStats;

extern StreamStats *stats_create(LogicalDecodingContext *ctx, bool is_walsender);
extern void stats_finish(StreamStats *stats);
extern void stats_enter_subtransaction(StreamStats *stats, TransactionId xid);
extern void stats_commit(StreamStats *stats, const ReorderBufferTXN *txn);
extern void stats_commit_without_replay(StreamStats *stats, const ReorderBufferTXN *txn);
extern void stats_txn_step(StreamStats *stats, const TxnStep *step);

#endif

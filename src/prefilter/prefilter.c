/*
 * prefilter.c
 *		Drops the records that would give no event, before the server queues them.
 *
 * The server asks the plugin about a record's origin before it queues a change or
 * replays a transaction, and the record is then in its reader.  We answer for the
 * record instead, which saves copying, spilling and replaying it.  The output is the
 * same either way, so whatever is doubtful is kept.
 */
#include "postgres.h"

#include "access/xact.h"

#include "base/compat.h"
#include "prefilter/dropped_rows.h"
#include "prefilter/prefilter.h"
#include "prefilter/screen_cache.h"

/* After so many records of which none was stopped, the next few are not looked at. */
#define MAX_FRUITLESS_RECORDS 512
#define RESTING_RECORDS 2048

struct Prefilter
{
	LogicalDecodingContext *ctx;
	OutputState *output;
	DdlTracker *tracker;
	ScreenCache *screens;
	DroppedRows *dropped;
	int fruitless; /* records since a screen last stopped one; negative while resting */
};

/*
 * Creates a prefilter for the tracker's stream, which lasts as long as the current
 * memory context.  That must not take transactions in progress, whose blocks would move.
 */
Prefilter *
prefilter_create(DdlTracker *tracker)
{
	Prefilter *prefilter = palloc(sizeof(Prefilter));
	LogicalDecodingContext *ctx = tracker->reporter.ctx;

	Assert(!ctx->streaming);
	*prefilter = (Prefilter){ctx,
							 tracker->reporter.output,
							 tracker,
							 screen_cache_create(tracker),
							 dropped_rows_create(ctx->reorder)};
	return prefilter;
}

/* Can a heap record go?  One after its transaction's own DDL would need another snapshot. */
static inline bool
drops_change(Prefilter *prefilter, XLogReaderState *record, const WalChange *change)
{
	TransactionId xid = XLogRecGetXid(record);
	const ReorderBufferTXN *txn;
	Screen *screen;

	if (dropped_rows_follow_chunks(prefilter->dropped, xid, change) || change->kind != WAL_ROWS ||
		!screen_cache_refresh(prefilter->screens))
		return false;
	txn = reorder_buffer_find(prefilter->ctx->reorder, xid);
	if (txn == NULL || rbtxn_has_catalog_changes(txn->toptxn ? txn->toptxn : txn))
		return false;

	screen = screen_cache_get(prefilter->screens, change->file);
	if (screen == NULL || !screen_stops(screen, record, change))
		return false;
	prefilter->fruitless = 0;
	return dropped_rows_add(prefilter->dropped,
							txn,
							record->ReadRecPtr,
							change,
							screen,
							screen_cache_epoch(prefilter->screens));
}

/*
 * Does what the replay of a transaction without events would.  Its progress is what
 * releases a commit that waits for this stream as its synchronous standby.
 */
static void
pass_empty_transaction(Prefilter *prefilter, const ReorderBufferTXN *txn)
{
	LogicalDecodingContext *ctx = prefilter->ctx;

	ctx->write_xid = txn->xid;
	ctx->write_location = ctx->reader->EndRecPtr;
	ctx->end_xact = true;
	OutputPluginUpdateProgress(ctx, true);
	dropped_rows_count(prefilter->dropped, txn, prefilter->output->stats);
	stats_commit_without_replay(prefilter->output->stats, txn);
}

/* Can a COMMIT go, and with it its transaction's witnesses?  No DDL may have come meanwhile. */
static inline bool
drops_commit(Prefilter *prefilter, XLogReaderState *record)
{
	const ReorderBufferTXN *txn;

	if (prefilter->output->formatter->sends_empty_transactions)
		return false;

	/* DDL's commit must not start the next epoch, as its replay may yet bring a feed. */
	txn = reorder_buffer_find(prefilter->ctx->reorder, XLogRecGetXid(record));
	if (txn == NULL || txn->base_snapshot == NULL || rbtxn_has_catalog_changes(txn) ||
		!screen_cache_refresh(prefilter->screens) ||
		txn->base_snapshot != compat_builder_snapshot(prefilter->ctx->snapshot_builder, txn->xid) ||
		!ddl_tracker_ignores(prefilter->tracker, txn) ||
		!dropped_rows_leave_nothing(prefilter->dropped, txn))
		return false;
	pass_empty_transaction(prefilter, txn);
	return true;
}

/*
 * Can a record be passed over, to spare a stream that drops nothing?  Not while a
 * transaction has a witness, since its TOAST chunks must be followed.
 */
static inline bool
is_resting(Prefilter *prefilter)
{
	if (screen_cache_epoch(prefilter->screens) > 0 &&
		++prefilter->fruitless > MAX_FRUITLESS_RECORDS)
		prefilter->fruitless = dropped_rows_is_empty(prefilter->dropped) ? -RESTING_RECORDS : 0;
	return prefilter->fruitless < 0;
}

/* Can the record in hand go?  Call it from the origin filter, for each record that passes that. */
bool
prefilter_drops_record(Prefilter *prefilter)
{
	XLogReaderState *record = prefilter->ctx->reader;
	WalChange change;

	if (is_resting(prefilter))
		return false;
	if (XLogRecGetRmid(record) == RM_XACT_ID)
		return (XLogRecGetInfo(record) & XLOG_XACT_OPMASK) == XLOG_XACT_COMMIT &&
			   drops_commit(prefilter, record);
	return wal_change_read(record, &change) && drops_change(prefilter, record, &change);
}

/* Call for each change that is replayed.  Returns how many dropped rows it stands for. */
int64
prefilter_take_dropped(Prefilter *prefilter, const ReorderBufferChange *change)
{
	return dropped_rows_take(prefilter->dropped, change);
}

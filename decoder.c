/*
 * decoder.c
 *		Feeds a stream from the WAL.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "replication/origin.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "advice/startup_check.h"
#include "base/compat.h"
#include "decoder.h"
#include "pipeline/deferred_error.h"
#include "pipeline/on_error.h"
#include "pipeline/send_row.h"
#include "pipeline/send_truncate.h"
#include "pipeline/walsender_write.h"
#include "resync/resync_decode.h"

#define CHANGES_PER_PROGRESS 100

static Stream *
open_stream(LogicalDecodingContext *ctx)
{
	Client *client = client_create(ctx);
	Options *options = options_parse(ctx->output_plugin_options, NameStr(ctx->slot->data.plugin));
	Stream *stream = stream_create(options, client_is_pg_recvlogical(client), client_send, client);

	MemoryContextSwitchTo(stream->planner.row_context);
	survey_tables(&stream->planner);
	MemoryContextSwitchTo(stream->context);
	MemoryContextReset(stream->planner.row_context);
	return stream;
}

/* Checks the options against the present catalogs, before anything is consumed. */
Decoder *
decoder_start(LogicalDecodingContext *ctx)
{
	Decoder *decoder = palloc0(sizeof(Decoder));
	MemoryContext context = CurrentMemoryContext;
	bool own_transaction = !IsTransactionState();

	if (own_transaction)
		StartTransactionCommand();
	MemoryContextSwitchTo(context);
	PushActiveSnapshot(GetTransactionSnapshot());
	decoder->stream = open_stream(ctx);
	PopActiveSnapshot();
	if (own_transaction)
		CommitTransactionCommand();
	MemoryContextSwitchTo(context);

	/* What we have just cached is from the future of the WAL to be decoded. */
	InvalidateSystemCaches();

	decoder->ctx = ctx;
	decoder->holdback = holdback_create();
	decoder->plans = plancache_create(&decoder->stream->planner);
	return decoder;
}

bool
decoder_wants_origin(Decoder *decoder, RepOriginId origin)
{
	Stream *stream = decoder->stream;

	if (stream->options->origin == ORIGIN_NONE && origin != InvalidRepOriginId)
		return false;
	return stream->format->wants_origin == NULL ||
		   stream->format->wants_origin(stream->formatter, origin);
}

static inline MemoryContext
enter(Decoder *decoder)
{
	return MemoryContextSwitchTo(decoder->stream->planner.row_context);
}

static inline void
leave(MemoryContext previous)
{
	MemoryContext row_context = MemoryContextSwitchTo(previous);

	if (!row_context->isReset || row_context->firstchild != NULL)
		MemoryContextReset(row_context);
}

static inline void
report_lost_rules(Stream *stream, List *lost)
{
	ListCell *cell;

	foreach (cell, lost)
	{
		const LostRule *rule = lfirst(cell);

		stream_stale(stream, rule->table, rule->view_name, rule->reason);
	}
}

static void
arrive_in(Decoder *decoder, const ReorderBufferTXN *txn)
{
	decoder->arrival_pending = false;
	report_lost_rules(decoder->stream,
					  plancache_begin(decoder->plans,
									  txn->first_lsn,
									  decoder->ctx->reader->ReadRecPtr));
}

/* Without progress reports, a long filtered stretch would time out. */
static inline void
arrive_at(Decoder *decoder, XLogRecPtr lsn)
{
	if (!COMPAT_SERVER_REPORTS_PROGRESS &&
		++decoder->changes_since_progress >= CHANGES_PER_PROGRESS)
	{
		decoder->changes_since_progress = 0;
		OutputPluginUpdateProgress(decoder->ctx, false);
	}
	decoder->stream->lsn = lsn;
	if (unlikely(decoder->arrival_pending))
		arrive_in(decoder, decoder->stream->txn);
	report_lost_rules(decoder->stream, plancache_refresh(decoder->plans));
}

static inline void
arrive_at_change(Decoder *decoder, ReorderBufferChange *change)
{
	decoder->stream->subtransaction = change->txn;
	decoder->stream->formatter->subtransaction = change->txn->xid;
	arrive_at(decoder, change->lsn);
}

void
decoder_begin(Decoder *decoder, ReorderBufferTXN *txn)
{
	MemoryContext previous = enter(decoder);

	stream_begin(decoder->stream, txn);
	arrive_in(decoder, txn);
	leave(previous);
}

static Action
action_of(const ReorderBufferChange *change)
{
	if (change->action == REORDER_BUFFER_CHANGE_INSERT)
		return ACTION_INSERT;
	return change->action == REORDER_BUFFER_CHANGE_UPDATE ? ACTION_UPDATE : ACTION_DELETE;
}

static void
deliver_tuples(Stream *stream, const TablePlan *plan, Action action, HeapTuple old_tuple,
			   HeapTuple new_tuple)
{
	Change change = {.action = action};

	if (old_tuple != NULL)
		change.old_row = ExecStoreHeapTuple(old_tuple, plan->old_slot, false);
	if (new_tuple != NULL)
	{
		change.new_row = ExecStoreHeapTuple(new_tuple, plan->new_slot, false);
		if (unlikely(HeapTupleHasExternal(new_tuple)))
			change.toast = replident_fill_toast(plan->identity, &change);
	}
	deliver_change(stream, plan, &change);
}

static void
empty_tables(Decoder *decoder, List *relids, Truncation truncation)
{
	List *plans = NIL;
	ListCell *cell;

	foreach (cell, relids)
	{
		TablePlan *plan = plancache_get(decoder->plans, lfirst_oid(cell));

		if (plan != NULL)
			plans = lappend(plans, plan);
	}
	truncate_deliver(decoder->stream, relids, plans, truncation);
}

static void
deliver_parcel(Decoder *decoder, Parcel *parcel)
{
	const TablePlan *plan;

	if (parcel->kind == PARCEL_TABLES)
		empty_tables(decoder, carrier_tables(parcel), (Truncation){.resync = true});
	else if (parcel->kind != PARCEL_END &&
			 (plan = plancache_get(decoder->plans, parcel->leaf)) != NULL)
		refill_deliver(decoder->stream, plan, parcel);
}

static void
deliver_held_parcels(Decoder *decoder)
{
	Parcel parcel;

	while (holdback_take(decoder->holdback, decoder->stream->subtransaction, &parcel))
	{
		CHECK_FOR_INTERRUPTS();
		OutputPluginUpdateProgress(decoder->ctx, false);
		deliver_parcel(decoder, &parcel);
		MemoryContextReset(decoder->stream->planner.row_context);
	}
}

/* A real table rewrite comes here too, and changes no row. */
static void
decode_rewrite(Decoder *decoder, Relation relation, HeapTuple tuple)
{
	const Stream *stream = decoder->stream;
	Parcel parcel;

	if (tuple == NULL ||
		!carrier_receive(relation, tuple, NameStr(decoder->ctx->slot->data.name), &parcel))
		return;
	if (!stream->in_progress || !stream->formatter->applied_before_commit)
		deliver_parcel(decoder, &parcel);
	else if (parcel.kind != PARCEL_END)
		holdback_put(decoder->holdback, stream->subtransaction, &parcel);
	else
		deliver_held_parcels(decoder);
}

void
decoder_change(Decoder *decoder, Relation relation, ReorderBufferChange *change)
{
	MemoryContext previous = enter(decoder);
	HeapTuple old_tuple = compat_decoded_tuple(change->data.tp.oldtuple);
	HeapTuple new_tuple = compat_decoded_tuple(change->data.tp.newtuple);
	Action action = action_of(change);
	const TablePlan *plan;

	arrive_at_change(decoder, change);
	if (unlikely(OidIsValid(relation->rd_rel->relrewrite)))
		decode_rewrite(decoder, relation, new_tuple);
	else if ((plan = plancache_get(decoder->plans, RelationGetRelid(relation))) != NULL &&
			 (plan->actions & ACTION_BIT(action)))
		deliver_tuples(decoder->stream, plan, action, old_tuple, new_tuple);
	leave(previous);
}

void
decoder_truncate(Decoder *decoder, int nrelations, Relation relations[],
				 ReorderBufferChange *change)
{
	MemoryContext previous = enter(decoder);
	Truncation truncation = {.cascade = change->data.truncate.cascade,
							 .restart_identity = change->data.truncate.restart_seqs};
	List *relids = NIL;

	arrive_at_change(decoder, change);
	for (int i = 0; i < nrelations; i++)
		relids = lappend_oid(relids, RelationGetRelid(relations[i]));
	empty_tables(decoder, relids, truncation);
	leave(previous);
}

void
decoder_message(Decoder *decoder, const Message *message)
{
	MemoryContext previous = enter(decoder);

	if (message->transactional)
		arrive_at(decoder, message->lsn);
	stream_message(decoder->stream, message);
	leave(previous);
}

void
decoder_commit(Decoder *decoder, XLogRecPtr commit_lsn)
{
	MemoryContext previous = enter(decoder);

	/* A transaction that drops a rule is itself the place to say so. */
	report_lost_rules(decoder->stream, plancache_commit(decoder->plans));

	/* Before the commit is sent, so that lag tracking covers it. */
	OutputPluginUpdateProgress(decoder->ctx, decoder->stream->begin_pending);
	stream_commit(decoder->stream, commit_lsn);
	leave(previous);
}

/* Reads no catalog: only at a change does the server guard against a concurrent abort. */
void
decoder_milestone(Decoder *decoder, const Milestone *milestone)
{
	MemoryContext previous = enter(decoder);

	switch (milestone->kind)
	{
		case MILESTONE_STREAM_COMMIT:
		case MILESTONE_STREAM_PREPARE:
			reject_raise_postponed(milestone->txn);
			OutputPluginUpdateProgress(decoder->ctx, false);
			break;
		case MILESTONE_PREPARE:
		case MILESTONE_COMMIT_PREPARED:
		case MILESTONE_ROLLBACK_PREPARED:
			OutputPluginUpdateProgress(decoder->ctx, false);
			break;
		case MILESTONE_STREAM_ABORT:
			postpone_discard(milestone->txn);
			holdback_discard(decoder->holdback, milestone->txn);
			break;
		default:
			break;
	}
	stream_milestone(decoder->stream, milestone);
	decoder->arrival_pending = decoder->stream->txn != NULL;
	leave(previous);
}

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

static OutputState *
open_output(LogicalDecodingContext *ctx)
{
	WalSndWriter *client = walsender_writer_create(ctx);
	Options *options = options_parse(ctx->output_plugin_options, NameStr(ctx->slot->data.plugin));
	OutputState *output =
		output_create(options, walsender_serves_pg_recvlogical(client), walsender_write, client);

	MemoryContextSwitchTo(output->env.row_context);
	startup_check_tables(&output->env);
	MemoryContextSwitchTo(output->context);
	MemoryContextReset(output->env.row_context);
	return output;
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
	decoder->output = open_output(ctx);
	PopActiveSnapshot();
	if (own_transaction)
		CommitTransactionCommand();
	MemoryContextSwitchTo(context);

	/* What we have just cached is from the future of the WAL to be decoded. */
	InvalidateSystemCaches();

	decoder->ctx = ctx;
	decoder->spool = resync_spool_create();
	decoder->plans = plan_cache_create(&decoder->output->env);
	return decoder;
}

bool
decoder_wants_origin(Decoder *decoder, RepOriginId origin)
{
	OutputState *output = decoder->output;

	if (output->options->origin == ORIGIN_NONE && origin != InvalidRepOriginId)
		return false;
	return output->format->wants_origin == NULL ||
		   output->format->wants_origin(output->formatter, origin);
}

static inline MemoryContext
enter(Decoder *decoder)
{
	return MemoryContextSwitchTo(decoder->output->env.row_context);
}

static inline void
leave(MemoryContext previous)
{
	MemoryContext row_context = MemoryContextSwitchTo(previous);

	if (!row_context->isReset || row_context->firstchild != NULL)
		MemoryContextReset(row_context);
}

static inline void
report_lost_rules(OutputState *output, List *lost)
{
	ListCell *cell;

	foreach (cell, lost)
	{
		const LostRule *rule = lfirst(cell);

		output_stale(output, rule->table, rule->view_name, rule->reason);
	}
}

static void
arrive_in(Decoder *decoder, const ReorderBufferTXN *txn)
{
	decoder->arrival_pending = false;
	report_lost_rules(decoder->output,
					  plan_cache_begin(decoder->plans,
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
	decoder->output->lsn = lsn;
	if (unlikely(decoder->arrival_pending))
		arrive_in(decoder, decoder->output->txn);
	report_lost_rules(decoder->output, plan_cache_refresh(decoder->plans));
}

static inline void
arrive_at_change(Decoder *decoder, ReorderBufferChange *change)
{
	decoder->output->subtransaction = change->txn;
	decoder->output->formatter->subtransaction = change->txn->xid;
	arrive_at(decoder, change->lsn);
}

void
decoder_begin(Decoder *decoder, ReorderBufferTXN *txn)
{
	MemoryContext previous = enter(decoder);

	output_begin(decoder->output, txn);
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
deliver_tuples(OutputState *output, const TablePlan *plan, Action action, HeapTuple old_tuple,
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
	send_row(output, plan, &change);
}

static void
empty_tables(Decoder *decoder, List *relids, Truncation truncation)
{
	List *plans = NIL;
	ListCell *cell;

	foreach (cell, relids)
	{
		TablePlan *plan = plan_cache_get(decoder->plans, lfirst_oid(cell));

		if (plan != NULL)
			plans = lappend(plans, plan);
	}
	send_truncate(decoder->output, relids, plans, truncation);
}

static void
deliver_parcel(Decoder *decoder, ResyncChunk *chunk)
{
	const TablePlan *plan;

	if (chunk->kind == CHUNK_TABLES)
		empty_tables(decoder, resync_chunk_tables(chunk), (Truncation){.resync = true});
	else if (chunk->kind != CHUNK_END &&
			 (plan = plan_cache_get(decoder->plans, chunk->leaf)) != NULL)
		resync_decode_rows(decoder->output, plan, chunk);
}

static void
deliver_held_parcels(Decoder *decoder)
{
	ResyncChunk chunk;

	while (resync_spool_take(decoder->spool, decoder->output->subtransaction, &chunk))
	{
		CHECK_FOR_INTERRUPTS();
		OutputPluginUpdateProgress(decoder->ctx, false);
		deliver_parcel(decoder, &chunk);
		MemoryContextReset(decoder->output->env.row_context);
	}
}

/* A real table rewrite comes here too, and changes no row. */
static void
decode_rewrite(Decoder *decoder, Relation relation, HeapTuple tuple)
{
	const OutputState *output = decoder->output;
	ResyncChunk chunk;

	if (tuple == NULL ||
		!resync_chunk_from_tuple(relation, tuple, NameStr(decoder->ctx->slot->data.name), &chunk))
		return;
	if (!output->in_progress || !output->formatter->applied_before_commit)
		deliver_parcel(decoder, &chunk);
	else if (chunk.kind != CHUNK_END)
		resync_spool_put(decoder->spool, output->subtransaction, &chunk);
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
	else if ((plan = plan_cache_get(decoder->plans, RelationGetRelid(relation))) != NULL &&
			 (plan->actions & ACTION_BIT(action)))
		deliver_tuples(decoder->output, plan, action, old_tuple, new_tuple);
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
	output_message(decoder->output, message);
	leave(previous);
}

void
decoder_commit(Decoder *decoder, XLogRecPtr commit_lsn)
{
	MemoryContext previous = enter(decoder);

	/* A transaction that drops a rule is itself the place to say so. */
	report_lost_rules(decoder->output, plan_cache_commit(decoder->plans));

	/* Before the commit is sent, so that lag tracking covers it. */
	OutputPluginUpdateProgress(decoder->ctx, decoder->output->begin_pending);
	output_commit(decoder->output, commit_lsn);
	leave(previous);
}

/* Reads no catalog: only at a change does the server guard against a concurrent abort. */
void
decoder_txn_step(Decoder *decoder, const TxnStep *txn_step)
{
	MemoryContext previous = enter(decoder);

	switch (txn_step->kind)
	{
		case TXN_STREAM_COMMIT:
		case TXN_STREAM_PREPARE:
			on_error_raise_deferred(txn_step->txn);
			OutputPluginUpdateProgress(decoder->ctx, false);
			break;
		case TXN_PREPARE:
		case TXN_COMMIT_PREPARED:
		case TXN_ROLLBACK_PREPARED:
			OutputPluginUpdateProgress(decoder->ctx, false);
			break;
		case TXN_STREAM_ABORT:
			deferred_error_discard(txn_step->txn);
			resync_spool_discard(decoder->spool, txn_step->txn);
			break;
		default:
			break;
	}
	output_txn_step(decoder->output, txn_step);
	decoder->arrival_pending = decoder->output->txn != NULL;
	leave(previous);
}

/*
 * resync_decode.c
 *		Turns the chunks of a resync into a truncate and row events.
 *
 * To the server a chunk is one change, however many rows it holds.  So what is
 * otherwise done between changes is done here between rows: checking for
 * interrupts, keeping the connection alive and freeing memory.
 *
 * A copy that could not be emptied was reported stale instead, and must get no
 * rows, since it may have them already.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "pipeline/send_row.h"
#include "pipeline/send_truncate.h"
#include "resync/resync_decode.h"
#include "resync/resync_spool.h"

struct ResyncDecoder
{
	LogicalDecodingContext *ctx;
	OutputState *output;
	TablePlanCache *plans;
	DdlTracker *ddl;
	ResyncSpool *spool;
	MemoryContext chunk_context; /* for what must outlast one row of a chunk */
};

/* Creates a decoder that lasts as long as the current memory context. */
ResyncDecoder *
resync_decoder_create(LogicalDecodingContext *ctx, OutputState *output, TablePlanCache *plans,
					  DdlTracker *ddl)
{
	ResyncDecoder *decoder = palloc(sizeof(ResyncDecoder));

	*decoder = (ResyncDecoder){ctx, output, plans, ddl, resync_spool_create()};
	decoder->chunk_context = AllocSetContextCreate(CurrentMemoryContext,
												   "filterdecode resync chunk",
												   ALLOCSET_DEFAULT_SIZES);
	return decoder;
}

/* Did the resync's truncate reach the copy that this rule sends the chunk's rows to? */
static bool
was_emptied(const RulePlan *rule, const ResyncChunk *chunk)
{
	Oid named = rule->shape.relid;

	if (!truncate_can_refill(rule))
		return false;
	if (named == chunk->leaf)
		return rule->problems[ACTION_TRUNCATE] == NULL;

	/* A root's truncate can go out though a leaf's rule is bad, which its rows must then report. */
	return named == chunk->top || !list_member_oid(rel_ancestors(chunk->top), named);
}

/*
 * Lets the walsender read replies and send a keepalive.  It would otherwise
 * time out in a long stretch that has no output.
 */
static void
report_progress(ResyncDecoder *decoder)
{
	CHECK_FOR_INTERRUPTS();
	OutputPluginUpdateProgress(decoder->ctx, false);
}

/* Sends a chunk's rows or retractions, under each rule whose copy was emptied. */
static void
send_rows(ResyncDecoder *decoder, const TablePlan *plan, ResyncChunk *chunk)
{
	OutputState *output = decoder->output;
	Change change = {.action = ACTION_INSERT,
					 .resync = true,
					 .retraction = chunk->kind == CHUNK_RETRACTIONS};
	List *emptied = NIL;
	MemoryContext previous;
	HeapTupleData row;
	ListCell *cell;

	Assert(CurrentMemoryContext == decoder->chunk_context);
	for (int i = 0; i < plan->nrules; i++)
		if (was_emptied(plan->rules[i], chunk))
			emptied = lappend(emptied, plan->rules[i]);

	previous = MemoryContextSwitchTo(output->env.row_context);
	while (emptied != NIL && resync_chunk_next_row(chunk, &row))
	{
		change.new_row = ExecStoreHeapTuple(&row, plan->new_slot, false);
		if (list_length(emptied) == plan->nrules)
			send_row(output, plan, &change);
		else
			foreach (cell, emptied)
				send_row_by_rule(output, plan, lfirst(cell), &change);
		MemoryContextReset(output->env.row_context);
		report_progress(decoder);
	}
	MemoryContextSwitchTo(previous);
}

/* Sends the truncate with which a resync begins. */
static void
send_tables(ResyncDecoder *decoder, const ResyncChunk *chunk)
{
	Truncation truncation = {.resync = true};
	List *relids = resync_chunk_tables(chunk, &truncation.routes);
	ListCell *cell;

	/* If the rules change before the commit, the earlier rows were sent under the old ones. */
	foreach (cell, decoder->ddl->current != NULL ? relids : NIL)
		ddl_tracker_change(decoder->ddl, lfirst_oid(cell), false);
	plan_cache_refresh(decoder->plans);

	/* Planning many partitions takes long, and send_truncate() reports no progress. */
	foreach (cell, relids)
	{
		(void) plan_cache_get(decoder->plans, lfirst_oid(cell));
		report_progress(decoder);
	}
	send_truncate(decoder->output, decoder->plans, relids, truncation);
}

/* Sends the events that a chunk of any kind stands for. */
static void
send_chunk(ResyncDecoder *decoder, ResyncChunk *chunk)
{
	const TablePlan *plan;

	if (chunk->kind == CHUNK_TABLES)
		send_tables(decoder, chunk);
	else if (chunk->kind != CHUNK_END &&
			 (!chunk->is_of_route || decoder->output->options->route_truncate) &&
			 (plan = plan_cache_get(decoder->plans, chunk->leaf)) != NULL)
		send_rows(decoder, plan, chunk);
}

/* Sends all the chunks that were spooled for the current subtransaction. */
static void
send_spooled_chunks(ResyncDecoder *decoder)
{
	ResyncChunk chunk;

	while (resync_spool_take(decoder->spool, decoder->output->subtransaction, &chunk))
	{
		send_chunk(decoder, &chunk);
		MemoryContextReset(decoder->chunk_context);
		report_progress(decoder);
	}
}

/* Sends a chunk now, or spools it if the consumer would apply it before the commit. */
static void
send_or_spool_chunk(ResyncDecoder *decoder, ResyncChunk *chunk)
{
	const OutputState *output = decoder->output;

	if (!output->in_progress || !output->formatter->applied_before_commit)
		send_chunk(decoder, chunk);
	else if (chunk->kind != CHUNK_END)
		resync_spool_put(decoder->spool, output->subtransaction, chunk);
	else
		send_spooled_chunks(decoder);
}

/*
 * Handles an insert into a rewrite's heap.  Returns false unless it is a
 * resync's for this slot.  This can reset the row context.
 */
bool
resync_decode_insert(ResyncDecoder *decoder, Relation relation, HeapTuple tuple)
{
	const char *slot = NameStr(decoder->ctx->slot->data.name);
	MemoryContext previous = MemoryContextSwitchTo(decoder->chunk_context);
	ResyncChunk chunk;
	bool is_ours = resync_chunk_from_tuple(relation, tuple, slot, &chunk);

	if (is_ours)
		send_or_spool_chunk(decoder, &chunk);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(decoder->chunk_context);
	return is_ours;
}

/* Forgets what was spooled for a streamed transaction or subtransaction that has aborted. */
void
resync_decode_abort(ResyncDecoder *decoder, const ReorderBufferTXN *txn)
{
	resync_spool_discard(decoder->spool, txn);
}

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
 *
 * Under links, a row goes where its parent is at the commit.  One that was deleted
 * before its parent moved would reach the new tenant, and be retracted only then.  So
 * the chunks wait for the last one, and a retraction cancels its row unsent.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pipeline/send_linked.h"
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

	/* Only under links, until the last chunk has been sent. */
	RowBag *retractions;
	List *routes; /* TableRoutes, if only one is resynced */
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

/* All columns of a table. */
static Bitmapset *
all_columns(const TablePlan *plan)
{
	return bms_add_range(NULL, 1, plan->new_slot->tts_tupleDescriptor->natts);
}

/* Is a linked row on the one route that is being resynced?  The writer could not tell. */
static bool
is_on_route(const ResyncDecoder *decoder, const TablePlan *plan, Cell route)
{
	ListCell *cell;

	foreach (cell, decoder->routes)
	{
		const TableRoute *wanted = lfirst(cell);

		if (wanted->relid != plan->leaf->relid || wanted->value.state != route.state)
			continue;
		return route.state == CELL_NULL || datum_image_eq(route.value,
														  wanted->value.value,
														  get_typbyval(wanted->type),
														  get_typlen(wanted->type));
	}
	return false;
}

/* Looks up a row's parent, if it has one.  Returns false if the row is not to be sent. */
static bool
prepare_row(ResyncDecoder *decoder, const TablePlan *plan, const ResyncChunk *chunk, Change *change)
{
	if (decoder->retractions != NULL &&
		row_bag_take(decoder->retractions, chunk->leaf, change->new_row, all_columns(plan)) != NULL)
		return false;
	if (!plan->is_linked)
		return true;
	change->link = send_linked_verdict(decoder->output, plan, change->new_row);
	return !chunk->is_of_route || is_on_route(decoder, plan, change->link->new_route);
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
		bool is_sent;

		change.new_row = ExecStoreHeapTuple(&row, plan->new_slot, false);
		is_sent = prepare_row(decoder, plan, chunk, &change);
		if (is_sent && list_length(emptied) == plan->nrules)
			send_row(output, plan, &change);
		else if (is_sent)
			foreach (cell, emptied)
				send_row_by_rule(output, plan, lfirst(cell), &change);
		MemoryContextReset(output->env.row_context);
		report_progress(decoder);
	}
	MemoryContextSwitchTo(previous);
}

/* Keeps the TableRoutes of a resync of one route, for as long as its retractions. */
static void
keep_routes(ResyncDecoder *decoder, const ResyncChunk *chunk)
{
	MemoryContext previous = MemoryContextSwitchTo(decoder->retractions->keys->context);
	ResyncChunk copy = *chunk;

	copy.payload = memcpy(palloc(chunk->size), chunk->payload, chunk->size);
	(void) resync_chunk_tables(&copy, &decoder->routes);
	MemoryContextSwitchTo(previous);
}

/* Sends the truncate with which a resync begins. */
static void
send_tables(ResyncDecoder *decoder, const ResyncChunk *chunk)
{
	Truncation truncation = {.resync = true};
	List *relids = resync_chunk_tables(chunk, &truncation.routes);
	ListCell *cell;

	if (decoder->retractions != NULL)
		keep_routes(decoder, chunk);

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

/* Keeps a chunk's retractions, to cancel their rows. */
static void
keep_retractions(ResyncDecoder *decoder, ResyncChunk *chunk)
{
	const TablePlan *plan = plan_cache_get(decoder->plans, chunk->leaf);
	HeapTupleData row;

	while (plan != NULL && resync_chunk_next_row(chunk, &row))
		(void) row_bag_add(decoder->retractions,
						   chunk->leaf,
						   ExecStoreHeapTuple(&row, plan->new_slot, false),
						   all_columns(plan));
}

/* Spools a chunk of a resync under links, and at its last sends all that is not retracted. */
static void
spool_chunk_under_links(ResyncDecoder *decoder, ResyncChunk *chunk)
{
	if (decoder->retractions == NULL)
		decoder->retractions = row_bag_create(&decoder->output->related->set->budget);
	if (chunk->kind == CHUNK_RETRACTIONS)
		keep_retractions(decoder, chunk);
	else if (chunk->kind != CHUNK_END)
		resync_spool_put(decoder->spool, decoder->output->subtransaction, chunk);
	else
	{
		send_spooled_chunks(decoder);
		row_bag_free(decoder->retractions);
		decoder->retractions = NULL;
		decoder->routes = NIL;
	}
}

/* Sends a chunk now, or spools it if the consumer would apply it before the commit. */
static void
send_or_spool_chunk(ResyncDecoder *decoder, ResyncChunk *chunk)
{
	const OutputState *output = decoder->output;

	if (!output->in_progress &&
		(decoder->retractions != NULL || ruleset_has_links(output->env.rules)))
		spool_chunk_under_links(decoder, chunk);
	else if (!output->in_progress || !output->formatter->applied_before_commit)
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

/*
 * resync_decode.c
 *		Turns the rows of a resync into events.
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
	ResyncSpool *spool;
};

/* It lasts as long as the current memory context. */
ResyncDecoder *
resync_decoder_create(LogicalDecodingContext *ctx, OutputState *output, TablePlanCache *plans)
{
	ResyncDecoder *decoder = palloc(sizeof(ResyncDecoder));

	*decoder = (ResyncDecoder){ctx, output, plans, resync_spool_create()};
	return decoder;
}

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

static void
send_rows(OutputState *output, const TablePlan *plan, ResyncChunk *chunk)
{
	Change change = {.action = ACTION_INSERT,
					 .resync = true,
					 .retraction = chunk->kind == CHUNK_RETRACTIONS};
	List *emptied = NIL;
	HeapTupleData row;
	ListCell *cell;

	for (int i = 0; i < plan->nrules; i++)
		if (was_emptied(&plan->rules[i], chunk))
			emptied = lappend(emptied, &plan->rules[i]);

	while (emptied != NIL && resync_chunk_next_row(chunk, &row))
	{
		change.new_row = ExecStoreHeapTuple(&row, plan->new_slot, false);
		if (list_length(emptied) == plan->nrules)
			send_row(output, plan, &change);
		else
			foreach (cell, emptied)
				send_row_by_rule(output, plan, lfirst(cell), &change);
	}
}

static void
send_chunk(ResyncDecoder *decoder, ResyncChunk *chunk)
{
	const TablePlan *plan;

	if (chunk->kind == CHUNK_TABLES)
		send_truncate(decoder->output,
					  decoder->plans,
					  resync_chunk_tables(chunk),
					  (Truncation){.resync = true});
	else if (chunk->kind != CHUNK_END &&
			 (plan = plan_cache_get(decoder->plans, chunk->leaf)) != NULL)
		send_rows(decoder->output, plan, chunk);
}

static void
send_spooled_chunks(ResyncDecoder *decoder)
{
	ResyncChunk chunk;

	while (resync_spool_take(decoder->spool, decoder->output->subtransaction, &chunk))
	{
		CHECK_FOR_INTERRUPTS();
		OutputPluginUpdateProgress(decoder->ctx, false);
		send_chunk(decoder, &chunk);
		MemoryContextReset(decoder->output->env.row_context);
	}
}

/* Handles an insert into a rewrite's heap.  Returns false unless it is a resync's for this slot. */
bool
resync_decode_insert(ResyncDecoder *decoder, Relation relation, HeapTuple tuple)
{
	const OutputState *output = decoder->output;
	ResyncChunk chunk;

	if (!resync_chunk_from_tuple(relation, tuple, NameStr(decoder->ctx->slot->data.name), &chunk))
		return false;
	if (!output->in_progress || !output->formatter->applied_before_commit)
		send_chunk(decoder, &chunk);
	else if (chunk.kind != CHUNK_END)
		resync_spool_put(decoder->spool, output->subtransaction, &chunk);
	else
		send_spooled_chunks(decoder);
	return true;
}

/* Forgets what was spooled for a streamed transaction or subtransaction that has aborted. */
void
resync_decode_abort(ResyncDecoder *decoder, const ReorderBufferTXN *txn)
{
	resync_spool_discard(decoder->spool, txn);
}

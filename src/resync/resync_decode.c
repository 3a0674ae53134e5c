/*
 * resync_decode.c
 *		Turns the rows of a resync into events.
 *
 * A copy that could not be emptied was reported stale instead, and must get no
 * rows, since it may have them already.
 */
#include "postgres.h"

#include "pipeline/send_row.h"
#include "pipeline/send_truncate.h"
#include "resync/resync_decode.h"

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

void
resync_decode_rows(OutputState *output, const TablePlan *plan, ResyncChunk *chunk)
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

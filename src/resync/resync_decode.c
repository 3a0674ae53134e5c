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
was_emptied(const RulePlan *rule, const Parcel *parcel)
{
	Oid named = rule->shape.relid;

	if (!truncate_can_refill(rule))
		return false;
	if (named == parcel->leaf)
		return rule->problems[ACTION_TRUNCATE] == NULL;

	/* A root's truncate can go out though a leaf's rule is bad, which its rows must then report. */
	return named == parcel->top || !list_member_oid(relations_ancestors(parcel->top), named);
}

void
refill_deliver(Stream *stream, const TablePlan *plan, Parcel *parcel)
{
	Change change = {.action = ACTION_INSERT,
					 .resync = true,
					 .retraction = parcel->kind == PARCEL_RETRACTIONS};
	List *emptied = NIL;
	HeapTupleData row;
	ListCell *cell;

	for (int i = 0; i < plan->nrules; i++)
		if (was_emptied(&plan->rules[i], parcel))
			emptied = lappend(emptied, &plan->rules[i]);

	while (emptied != NIL && carrier_next_row(parcel, &row))
	{
		change.new_row = ExecStoreHeapTuple(&row, plan->new_slot, false);
		if (list_length(emptied) == plan->nrules)
			deliver_change(stream, plan, &change);
		else
			foreach (cell, emptied)
				deliver_by_rule(stream, plan, lfirst(cell), &change);
	}
}

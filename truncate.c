/*
 * truncate.c
 *		Turns the emptying of tables into events.
 *
 * Truncating a partitioned table lists it and all its descendants.  If a leaf
 * comes without the table whose name it is streamed under, only some of that
 * table's rows are gone, and nothing says which.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"

#include "reject.h"
#include "truncate.h"

/* What a consumer keeps a copy of. */
typedef struct Copy
{
	Oid relid;
	Oid view;
} Copy;

/* Returns whether this is the first mention of the shape's copy. */
static bool
mention(HTAB *mentioned, const Shape *shape)
{
	Copy copy = {shape->relid, shape->view};
	bool found;

	(void) hash_search(mentioned, &copy, HASH_ENTER, &found);
	return !found;
}

static List *
append_shapes(List *shapes, Stream *stream, const TablePlan *plan, HTAB *mentioned, List *relids)
{
	for (int i = 0; i < plan->nrules; i++)
	{
		RulePlan *rule = &plan->rules[i];
		Shape *shape = &rule->shape;

		if (!(rule->actions & ACTION_BIT(ACTION_TRUNCATE)) || !mention(mentioned, shape))
			continue;
		if (shape->relid != shape->leaf && !list_member_oid(relids, shape->relid))
			stream_stale(stream,
						 rule->rule->named,
						 shape->view_name,
						 psprintf("partition \"%s\" was truncated",
								  relations_label(rule->rule->leaf)));
		else if (rule->problems[ACTION_TRUNCATE] != NULL)
			reject_change(stream, plan, rule, ACTION_TRUNCATE, rule->problems[ACTION_TRUNCATE]);
		else
			shapes = lappend(shapes, shape);
	}
	return shapes;
}

/* "relids" are all the truncated tables, and "plans" those that are streamed. */
void
truncate_deliver(Stream *stream, List *relids, List *plans, Truncation truncation)
{
	HASHCTL control = {.keysize = sizeof(Copy),
					   .entrysize = sizeof(Copy),
					   .hcxt = CurrentMemoryContext};
	HTAB *mentioned =
		hash_create("filterdecode truncated", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	ListCell *cell;

	foreach (cell, plans)
	{
		CHECK_FOR_INTERRUPTS();
		truncation.shapes =
			append_shapes(truncation.shapes, stream, lfirst(cell), mentioned, relids);
	}
	if (truncation.shapes == NIL)
		return;
	stream_ensure_begun(stream);
	stream->format->truncate(stream->formatter, &truncation);
}

/*
 * send_truncate.c
 *		Turns the emptying of tables into events.
 *
 * Truncating a partitioned table lists it and all its descendants.  If a leaf
 * comes without the table whose name it is streamed under, only some of that
 * table's rows are gone, and nothing says which.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"

#include "pipeline/on_error.h"
#include "pipeline/send_truncate.h"

/* What a consumer keeps a copy of. */
typedef struct Copy
{
	Oid relid;
	Oid view;
} Copy;

typedef struct Emptying
{
	Stream *stream;
	List *relids;
	HTAB *mentioned; /* Copies */
	Truncation truncation;
} Emptying;

static bool
is_first_mention(Emptying *emptying, const Shape *shape)
{
	Copy copy = {shape->relid, shape->view};
	bool found;

	(void) hash_search(emptying->mentioned, &copy, HASH_ENTER, &found);
	return !found;
}

/* Returns why the copy cannot be brought up to date, or NULL. */
static const char *
staleness(const Emptying *emptying, const RulePlan *rule)
{
	bool resync = emptying->truncation.resync;

	if (rule->shape.relid != rule->shape.leaf &&
		!list_member_oid(emptying->relids, rule->shape.relid))
		return psprintf(resync ? "partition \"%s\" cannot be resynced without the rest of the table"
							   : "partition \"%s\" was truncated",
						relations_label(rule->rule->leaf));
	if (resync && !truncate_can_refill(rule))
		return "a resync needs a stream that carries truncates and inserts";
	return NULL;
}

static void
empty_copy(Emptying *emptying, const TablePlan *plan, RulePlan *rule)
{
	const Problem *problem = rule->problems[ACTION_TRUNCATE];
	const char *reason;

	if (!emptying->truncation.resync && !(rule->actions & ACTION_BIT(ACTION_TRUNCATE)))
		return;
	if (!is_first_mention(emptying, &rule->shape))
		return;

	reason = staleness(emptying, rule);
	if (reason != NULL)
		stream_stale(emptying->stream, rule->rule->named, rule->shape.view_name, reason);
	else if (problem != NULL)
		reject_change(emptying->stream, plan, rule, ACTION_TRUNCATE, problem);
	else
		emptying->truncation.shapes = lappend(emptying->truncation.shapes, &rule->shape);
}

static void
empty_copies(Emptying *emptying, List *plans, bool under_own_name)
{
	ListCell *cell;

	foreach (cell, plans)
	{
		const TablePlan *plan = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < plan->nrules; i++)
			if ((plan->rules[i].shape.relid == plan->rules[i].shape.leaf) == under_own_name)
				empty_copy(emptying, plan, &plan->rules[i]);
	}
}

/* "relids" are all the emptied tables, and "plans" those that are streamed. */
void
truncate_deliver(Stream *stream, List *relids, List *plans, Truncation truncation)
{
	HASHCTL control = {.keysize = sizeof(Copy),
					   .entrysize = sizeof(Copy),
					   .hcxt = CurrentMemoryContext};
	Emptying emptying =
		{stream,
		 relids,
		 hash_create("filterdecode truncated", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
		 truncation};

	/* A root speaks for its partitions, wherever it is in the list. */
	empty_copies(&emptying, plans, true);
	empty_copies(&emptying, plans, false);
	if (emptying.truncation.shapes == NIL)
		return;
	stream_ensure_begun(stream);
	stream->format->truncate(stream->formatter, &emptying.truncation);
}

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

#include "base/hash_table.h"
#include "pipeline/on_error.h"
#include "pipeline/send_truncate.h"

/* What a consumer keeps a copy of. */
typedef struct Copy
{
	Oid relid;
	Oid view;
} Copy;

typedef struct TruncateState
{
	OutputState *output;
	List *relids;
	HTAB *mentioned; /* Copies */
	Truncation truncation;
} TruncateState;

/* Notes that the shape's copy has been dealt with, and returns whether that is new. */
static bool
is_first_mention(TruncateState *state, const Shape *shape)
{
	Copy copy = {shape->relid, shape->view};
	bool found;

	(void) hash_search(state->mentioned, &copy, HASH_ENTER, &found);
	return !found;
}

/* Returns why the copy cannot be brought up to date, or NULL. */
static const char *
staleness(const TruncateState *state, const TablePlan *plan, const RulePlan *rule)
{
	bool resync = state->truncation.resync;

	if (rule->rule->withheld != NULL)
		return rule->rule->withheld;
	if (!rule->rule->under_own_name && !list_member_oid(state->relids, rule->shape.relid))
		return psprintf(resync ? "partition \"%s\" cannot be resynced without the rest of the table"
							   : "partition \"%s\" was truncated",
						rel_label(plan->leaf));
	if (resync && !truncate_can_refill(rule))
		return "a resync needs a stream that carries truncates and inserts";
	return NULL;
}

/* Adds a rule's copy to the truncation, or tells the consumer why it cannot be. */
static void
empty_copy(TruncateState *state, const TablePlan *plan, RulePlan *rule)
{
	const Problem *problem = rule->problems[ACTION_TRUNCATE];
	const char *reason;

	if (!state->truncation.resync && !(rule->actions & ACTION_BIT(ACTION_TRUNCATE)))
		return;
	if (!is_first_mention(state, &rule->shape))
		return;

	reason = staleness(state, plan, rule);
	if (reason != NULL)
		output_stale(state->output, rule->rule->named, rule->shape.view_name, reason);
	else if (problem != NULL)
		on_error_reject(state->output, plan, rule, ACTION_TRUNCATE, problem);
	else
		state->truncation.shapes = lappend(state->truncation.shapes, &rule->shape);
}

/* Does so for the rules that go by their table's own name, or else for the others. */
static void
empty_copies(TruncateState *state, List *plans, bool under_own_name)
{
	ListCell *cell;

	foreach (cell, plans)
	{
		const TablePlan *plan = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < plan->nrules; i++)
			if (plan->rules[i]->rule->under_own_name == under_own_name)
				empty_copy(state, plan, plan->rules[i]);
	}
}

/* The plans of those of the tables that are streamed. */
static List *
streamed_plans(TablePlanCache *cache, List *relids)
{
	List *plans = NIL;
	ListCell *cell;

	foreach (cell, relids)
	{
		TablePlan *plan = plan_cache_get(cache, lfirst_oid(cell));

		if (plan != NULL)
			plans = lappend(plans, plan);
	}
	return plans;
}

/* Sends the truncation of "relids", which are all the emptied tables, streamed or not. */
void
send_truncate(OutputState *output, TablePlanCache *cache, List *relids, Truncation truncation)
{
	List *plans = streamed_plans(cache, relids);
	TruncateState state = {output,
						   relids,
						   hash_table_create("filterdecode truncated", Copy, Copy),
						   truncation};

	/* A root speaks for its partitions, wherever it is in the list. */
	empty_copies(&state, plans, true);
	empty_copies(&state, plans, false);
	if (state.truncation.shapes == NIL)
		return;
	output_ensure_begun(output);
	output->format->truncate(output->formatter, &state.truncation);
}

/*
 * send_truncate.c
 *		Turns the emptying of tables into events.
 *
 * Truncating a partitioned table lists it and all its descendants.  If a leaf
 * comes without the table whose name it is streamed under, only some of that
 * table's rows are gone, and only its bounds say which.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/hash_table.h"
#include "base/sorted_oids.h"
#include "ddl/partition_bound.h"
#include "lookup/concurrent_abort.h"
#include "pipeline/on_error.h"
#include "pipeline/send_truncate.h"

/* What a consumer keeps a copy of. */
typedef struct CopyId
{
	Oid relid;
	Oid view;
} CopyId;

typedef struct Copy
{
	CopyId id;
	List *partitions; /* PartitionRows, if only they were emptied */
	Notice notice; /* for that */
} Copy;

typedef struct TruncateState
{
	OutputState *output;
	List *relids; /* sorted */
	HTAB *copies; /* those that have been dealt with */
	Truncation truncation;
	List *partial; /* the Copies that have lost partitions */
} TruncateState;

/* Finds or adds a shape's copy. */
static Copy *
enter_copy(TruncateState *state, const Shape *shape, bool *found)
{
	CopyId id = {shape->relid, shape->view};
	Copy *copy = hash_search(state->copies, &id, HASH_ENTER, found);

	if (!*found)
		*copy = (Copy){id};
	return copy;
}

/* Why a resync cannot empty and fill a copy, or NULL. */
static const char *
why_no_resync(const TablePlan *plan, const RulePlan *rule, bool is_partial)
{
	if (is_partial)
		return psprintf("partition \"%s\" cannot be resynced without the rest of the table",
						rel_label(plan->leaf));
	if (rule->rule->withheld != NULL)
		return rule->rule->withheld;
	if (!truncate_can_refill(rule))
		return "a resync needs a stream that carries truncates and inserts";
	return NULL;
}

/* Notes that a leaf was emptied without the rest of its copy, unless it had no rows there. */
static void
add_partition(TruncateState *state, Copy *copy, const TablePlan *plan, const RulePlan *rule)
{
	PartitionRows *rows = palloc0(sizeof(PartitionRows));
	List *filters = NIL;

	if (plan->leaf->kind == RELKIND_PARTITIONED_TABLE)
		return;
	if (rule->compile_error == NULL)
	{
		*rows = (PartitionRows){partition_conditions(plan->leaf->relid, rule->shape.relid),
								partition_visible_columns(rule),
								rule->filter.route ? rule->filter.route->attnum : 0,
								rule->shape.route_type};
		for (Action action = 0; action < NUM_ROW_ACTIONS; action++)
			filters = list_append_unique_ptr(filters,
											 rule->filter.predicates[action]
												 ? rule->filter.predicates[action]->planned
												 : NULL);
		if (partition_is_filtered_out(rows->conditions, filters))
			return;
	}

	if (copy->partitions == NIL)
	{
		copy->notice =
			output_stale_notice(&rule->shape,
								STALE_PARTITION,
								psprintf("partition \"%s\" was truncated", rel_label(plan->leaf)));
		state->partial = lappend(state->partial, copy);
	}
	copy->partitions = lappend(copy->partitions, rows);
}

/* Adds a rule's copy to the truncation, or tells the consumer why it cannot be. */
static void
empty_copy(TruncateState *state, const TablePlan *plan, RulePlan *rule)
{
	const Problem *problem = rule->problems[ACTION_TRUNCATE];
	bool resync = state->truncation.resync;
	bool is_partial = !sorted_oids_contain(state->relids, rule->shape.relid);
	Notice notice = output_stale_notice(&rule->shape,
										STALE_RESYNC,
										resync ? why_no_resync(plan, rule, is_partial) : NULL);
	bool found;
	Copy *copy;

	if (!resync && !(rule->actions & ACTION_BIT(ACTION_TRUNCATE)))
		return;
	copy = enter_copy(state, &rule->shape, &found);
	if (is_partial && !resync)
		add_partition(state, copy, plan, rule);
	else if (found)
		return;
	else if (notice.reason != NULL)
		output_stale(state->output, &notice);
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

/* Notes that a resync ends its tables' staleness, unless it goes on to fail for a copy. */
static void
note_reloaded(TruncateState *state, List *plans)
{
	ListCell *cell;

	foreach (cell, plans)
	{
		const TablePlan *plan = lfirst(cell);

		for (int i = 0; i < plan->nrules; i++)
			if (sorted_oids_contain(state->relids, plan->rules[i]->shape.relid))
				stats_reloaded(state->output->stats, &plan->rules[i]->shape);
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
						   sorted_oids(list_copy(relids)),
						   hash_table_create("filterdecode truncated", CopyId, Copy),
						   truncation};
	ListCell *cell;
	TransactionId xid = concurrent_abort_suspend();

	if (truncation.resync)
		note_reloaded(&state, plans);

	/* A root speaks for its partitions, wherever it is in the list. */
	empty_copies(&state, plans, true);
	empty_copies(&state, plans, false);
	foreach (cell, state.partial)
	{
		Copy *copy = lfirst(cell);

		partition_narrow_notice(&copy->notice, copy->partitions);
		output_stale(output, &copy->notice);
	}
	concurrent_abort_resume(xid);
	if (state.truncation.shapes == NIL)
		return;
	output_ensure_begun(output);
	output->format->truncate(output->formatter, &state.truncation);
}

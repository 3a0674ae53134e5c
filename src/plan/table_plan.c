/*
 * table_plan.c
 *		Everything about a table that can be worked out before its rows come.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"

#include "plan/rule_plan_cache.h"
#include "plan/table_plan.h"
#include "rules/rule_link.h"

/* There can be thousands of plans, and larger blocks would be half empty. */
#define PLAN_BLOCK_SIZE 1024

/*
 * The actions for which a rule has something to say even of rows that fail its
 * filter: those that it rejects, and those whose old row it cannot judge.
 */
static int
actions_regardless_of_filter(const RulePlan *rule)
{
	int actions = 0;

	for (Action action = ACTION_UPDATE; action <= ACTION_DELETE; action++)
		if (rule->problems[action] != NULL || !rule->filter.judges_old_row[action])
			actions |= ACTION_BIT(action);
	return actions;
}

/* Works out what the table's rules need together. */
static void
combine_rules(TablePlan *plan)
{
	List **keys = palloc(plan->nrules * sizeof(List *));
	List *filter_reads = NIL;
	int widest = 0;

	for (int i = 0; i < plan->nrules; i++)
	{
		const RulePlan *rule = plan->rules[i];

		plan->actions |= rule->actions;
		plan->is_linked |= rule->filter.link_columns != NULL;
		plan->unindexed_actions |= actions_regardless_of_filter(rule);
		widest = Max(widest, rule->columns.count);
		keys[i] = rule->index_keys;
		filter_reads = list_concat(filter_reads, rule->filter_reads);
	}

	plan->old_cells = palloc(widest * sizeof(Cell));
	plan->new_cells = palloc(widest * sizeof(Cell));
	plan->reread_columns = rule_plan_reread_columns(filter_reads);
	if (plan->nrules > 1)
		plan->filter_index = filter_index_build(keys, plan->nrules);
	list_free(filter_reads);
	pfree(keys);
}

/* Makes the plan for some of a table's matches, in the current memory context. */
TablePlan *
table_plan_compile(const PlanEnv *env, const RelationName *table, List *matches)
{
	TablePlan *plan = palloc0(sizeof(TablePlan));
	Relation leaf = rel_open_unlocked(table->relid);

	/* Only with its constraints does it know the defaults of added columns. */
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(leaf));

	plan->context = CurrentMemoryContext;
	plan->leaf = rel_name_copy(table);
	plan->identity = replident_read(leaf);
	plan->nrules = list_length(matches);
	plan->rules = rule_plan_cache_get(env, matches, leaf, plan->identity);
	plan->old_slot = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	plan->new_slot = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	combine_rules(plan);
	if (env->purpose == PLAN_FOR_STREAM)
		plan->parent_columns = rule_link_parent_columns(env->rules, table->relid);
	RelationClose(leaf);
	return plan;
}

/* Those of a list of RuleMatches that the format's own options and the purpose leave. */
List *
table_plan_narrow(const PlanEnv *env, List *matches)
{
	const Format *format = env->options->format;
	ListCell *cell;

	foreach (cell, matches)
	{
		const Rule *rule = &((RuleMatch *) lfirst(cell))->rule;

		if ((env->purpose == PLAN_FOR_SNAPSHOT && rule->actions == ACTION_BIT(ACTION_TRUNCATE)) ||
			(format->wants_table &&
			 !format->wants_table(env->formatter, rule->named->schema, rule->named->name)))
			matches = foreach_delete_current(matches, cell);
	}
	return matches;
}

/*
 * Builds a table's plan, or returns NULL if it is not streamed.  The plan has a
 * memory context of its own below the current one, and is valid until the
 * catalogs change.
 */
TablePlan *
table_plan_build_for(const PlanEnv *env, RelationName *table, bool only_if_requested)
{
	MemoryContext previous = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(previous, "filterdecode matches", ALLOCSET_DEFAULT_SIZES);
	TablePlan *plan = NULL;
	List *matches;

	MemoryContextSwitchTo(scratch);
	matches = table_plan_narrow(env, rule_match(env->rules, table));
	if (matches != NIL && (!only_if_requested || ((RuleMatch *) linitial(matches))->rule.requested))
	{
		MemoryContextSwitchTo(AllocSetContextCreate(previous,
													"filterdecode plan",
													0,
													PLAN_BLOCK_SIZE,
													PLAN_BLOCK_SIZE));
		plan = table_plan_compile(env, table, matches);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
	return plan;
}

/* Likewise by OID.  A table that does not exist is not streamed. */
TablePlan *
table_plan_build(const PlanEnv *env, Oid relid, bool only_if_requested)
{
	RelationName *table = rel_lookup(relid);

	return table != NULL ? table_plan_build_for(env, table, only_if_requested) : NULL;
}

/* Frees a plan, which may be NULL.  If it is a root's, its descendants' must be gone too. */
void
table_plan_free(const PlanEnv *env, TablePlan *plan)
{
	if (plan == NULL)
		return;
	rule_plan_cache_forget(env->rule_plans, plan->leaf->relid);
	MemoryContextDelete(plan->context);
}

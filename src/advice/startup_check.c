/*
 * startup_check.c
 *		Reports at start what the catalogs already show to be wrong.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"

#include "advice/identity_advisor.h"
#include "advice/startup_check.h"
#include "plan/rule_plan_cache.h"
#include "rules/rule_mask.h"

/* A schema of keyless tables should not flood the log at each connection. */
#define MAX_WARNINGS 20

/* Warns that a rule will reject updates or deletes. */
static void
warn_of(const PlanEnv *env, const TablePlan *plan, const RulePlan *rule, const Problem *problem)
{
	const char *actions = !rule->problems[ACTION_DELETE]   ? "UPDATE"
						  : !rule->problems[ACTION_UPDATE] ? "DELETE"
														   : "UPDATE or DELETE";
	const char *hint = identity_advisor_hint(env, plan, rule, problem);

	ereport(WARNING,
			errcode(problem->sqlstate),
			errmsg("will be unable to deliver %s on table \"%s\": %s",
				   actions,
				   rel_label(plan->leaf),
				   problem->reason),
			rule->shape.view_name ? errdetail("The rule is view %s.", rule->shape.view_name) : 0,
			errhint("%s", hint));
}

/* Checks one table's rules, and counts those whose identity is too poor. */
static void
check_plan(const PlanEnv *env, const TablePlan *plan, int *nproblems)
{
	for (int i = 0; i < plan->nrules; i++)
	{
		const RulePlan *rule = plan->rules[i];
		const Problem *problem = rule->problems[ACTION_UPDATE] ? rule->problems[ACTION_UPDATE]
															   : rule->problems[ACTION_DELETE];

		if (rule->compile_error != NULL)
			ReThrowError(rule->compile_error);
		if (rule->rule->withheld != NULL && ++*nproblems <= MAX_WARNINGS)
			rule_warn_withheld(rule->rule, plan->leaf);
		if (problem != NULL && plan->leaf->kind != RELKIND_PARTITIONED_TABLE &&
			++*nproblems <= MAX_WARNINGS)
			warn_of(env, plan, rule, problem);
	}
}

/*
 * Checks the tables that the options ask for.  A rule that does not fit its
 * table is an error, and a poor identity a warning.
 */
void
startup_check_tables(const PlanEnv *env)
{
	int nproblems = 0;
	ListCell *cell;

	foreach (cell, ruleset_requested_tables(env->rules))
	{
		TablePlan *plan = table_plan_build(env, ((RelationName *) lfirst(cell))->relid, true);

		CHECK_FOR_INTERRUPTS();
		if (plan != NULL)
			check_plan(env, plan, &nproblems);
		table_plan_free(env, plan);
	}
	if (nproblems > MAX_WARNINGS)
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%d more tables or views have such problems", nproblems - MAX_WARNINGS),
				errhint("List them with filterdecode.check()."));
	rule_plan_cache_reset(env->rule_plans);
	ruleset_end_start(env->rules);
}

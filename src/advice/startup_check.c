/*
 * startup_check.c
 *		Reports at start what the catalogs already show to be wrong.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"

#include "advice/identity_advisor.h"
#include "advice/startup_check.h"
#include "base/compat.h"
#include "plan/rule_plan_cache.h"
#include "rules/rule_link.h"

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

/*
 * Raises the error of a rule that does not fit its table, as a WARNING if a column may be
 * missing.
 */
static void
report_bad_rule(const PlanEnv *env, ErrorData *error, int *nproblems)
{
	ErrorData warning = *error;

	if (!env->options->missing_ok || error->sqlerrcode != ERRCODE_UNDEFINED_COLUMN)
		ReThrowError(error);
	warning.elevel = WARNING;
	warning.context = NULL;
	if (++*nproblems <= MAX_WARNINGS)
		ThrowErrorData(&warning);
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

		if (rule->compile_error != NULL && rule->rule->withheld == NULL)
			report_bad_rule(env, rule->compile_error, nproblems);
		else if (rule->rule->withheld != NULL && ++*nproblems <= MAX_WARNINGS)
			rule_plan_warn_withheld(rule, plan->leaf);
		else if (problem != NULL && plan->leaf->kind != RELKIND_PARTITIONED_TABLE &&
				 ++*nproblems <= MAX_WARNINGS)
			warn_of(env, plan, rule, problem);
	}
}

/* Warns of each parent whose identity is too poor for its map to be rewound. */
static void
check_parents(const PlanEnv *env, int *nproblems)
{
	ListCell *cell;

	foreach (cell, ruleset_parent_leaves(env->rules))
	{
		const TablePlan *plan = table_plan_compile(env, rel_require(lfirst_oid(cell)), NIL);
		const char *problem = identity_advisor_parent_problem(plan);

		CHECK_FOR_INTERRUPTS();
		if (problem != NULL && ++*nproblems <= MAX_WARNINGS)
			ereport(WARNING,
					errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
					errmsg("an UPDATE or DELETE on table \"%s\" can leave other tables stale: %s",
						   rel_label(plan->leaf),
						   problem),
					errhint("Run the fix that filterdecode.check() gives."));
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
	check_parents(env, &nproblems);
	if (nproblems > MAX_WARNINGS)
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%d more tables or views have such problems", nproblems - MAX_WARNINGS),
				errhint("List them with filterdecode.check()."));
	rule_plan_cache_reset(env->rule_plans);
	ruleset_end_start(env->rules);
}

/*
 * Warns if the server is too old to be trusted with rules that can change under an open
 * transaction.
 */
void
startup_check_server(const RuleSet *rules)
{
	int minor = compat_minor_that_invalidates_open_transactions();

	if ((rules->publications || ruleset_has_expressions(rules)) && compat_running_minor() < minor)
		ereport(
			WARNING,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"this server can decode an open transaction under a rule that has since been replaced"),
			errhint("Upgrade it to PostgreSQL %d.%d or later.", PG_MAJORVERSION_NUM, minor));
}

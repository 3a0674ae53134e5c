/*
 * remedy.c
 *		What to do about a problem.
 */
#include "postgres.h"

#include "remedy.h"

/* SQL that prevents the problem for later changes, or NULL if there is none. */
char *
remedy_sql(const Planner *planner, const TablePlan *plan, const RulePlan *rule,
		   const Problem *problem)
{
	if (problem->kind == PROBLEM_BAD_RULE || problem->kind == PROBLEM_EXPRESSION ||
		problem->kind == PROBLEM_ENCODING)
		return NULL;
	return psprintf("ALTER TABLE %s REPLICA IDENTITY FULL;", relations_quoted(rule->rule->leaf));
}

static const char *
alternative(const Options *options, const Problem *problem)
{
	bool may_upsert = (options->format->features & FORMAT_EXTENDED) && !options->upsert;

	switch (problem->kind)
	{
		case PROBLEM_NO_IDENTITY:
			return "A primary key, or a unique NOT NULL index as replica identity, also prevents it. ";
		case PROBLEM_KEY_NOT_OUTPUT:
			return "Or add the key to the output. ";
		case PROBLEM_FILTER_OUTSIDE_IDENTITY:
		case PROBLEM_TOAST:
			return may_upsert
					   ? "Option upsert=on may avoid it, but reveals the keys of other rows. "
					   : "";
		case PROBLEM_BAD_RULE:
			return "Correct the rule, or leave the table out of it. ";
		case PROBLEM_EXPRESSION:
			return "Guard the expression with CASE or NULLIF. ";
		case PROBLEM_ENCODING:
			return "Leave the column out of the rule. ";
		default:
			return "";
	}
}

/* How to prevent the problem, and how to get past the change that has it. */
char *
remedy_hint(const Planner *planner, const TablePlan *plan, const RulePlan *rule,
			const Problem *problem)
{
	const char *sql = remedy_sql(planner, plan, rule, problem);

	return psprintf("%s%s%s",
					sql ? psprintf("To prevent this, run: %s ", sql) : "",
					alternative(planner->options, problem),
					planner->options->on_error == ON_ERROR_STOP
						? "To get past such a change, use option on-error=skip."
						: "To repair the copy, run filterdecode.resync().");
}

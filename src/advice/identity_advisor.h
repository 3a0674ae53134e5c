/*
 * identity_advisor.h
 *		Finds the cheapest replica identity that serves a table's rules.
 */
#ifndef FILTERDECODE_IDENTITY_ADVISOR_H
#define FILTERDECODE_IDENTITY_ADVISOR_H

#include "plan/table_plan.h"

/* The cheapest replica identity that serves all of a table's rules. */
typedef struct IdentityFix
{
	const char *sql;
	const char *obstacle; /* if not NULL, what running it would bring about */
	bool is_full;
} IdentityFix;

extern bool identity_advisor_serves(const Options *options, const TablePlan *plan,
									const ReplicaIdentity *identity);
extern IdentityFix identity_advisor_find_fix(const PlanEnv *env, const TablePlan *plan);
extern const char *identity_advisor_parent_problem(const TablePlan *plan);
extern char *identity_advisor_hint(const PlanEnv *env, const TablePlan *plan, const RulePlan *rule,
								   const Problem *problem);

#endif

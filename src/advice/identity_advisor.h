/*
 * identity_advisor.h
 *		What to do about a problem.
 */
#ifndef FILTERDECODE_IDENTITY_ADVISOR_H
#define FILTERDECODE_IDENTITY_ADVISOR_H

#include "plan/table_plan.h"

/* The cheapest replica identity that serves all of a table's rules. */
typedef struct Remedy
{
	const char *sql;
	const char *obstacle; /* if not NULL, what running it would bring about */
	bool is_full;
} Remedy;

extern Remedy remedy_find(const Planner *planner, const TablePlan *plan);
extern char *remedy_hint(const Planner *planner, const TablePlan *plan, const RulePlan *rule,
						 const Problem *problem);

#endif

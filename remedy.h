/*
 * remedy.h
 *		What to do about a problem.
 */
#ifndef FILTERDECODE_REMEDY_H
#define FILTERDECODE_REMEDY_H

#include "plan.h"

extern char *remedy_sql(const Planner *planner, const TablePlan *plan, const RulePlan *rule,
						const Problem *problem);
extern char *remedy_hint(const Planner *planner, const TablePlan *plan, const RulePlan *rule,
						 const Problem *problem);

#endif

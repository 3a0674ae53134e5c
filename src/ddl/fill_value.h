/*
 * fill_value.h
 *		Computes what a new output column holds in a table's old rows.
 */
#ifndef FILTERDECODE_FILL_VALUE_H
#define FILTERDECODE_FILL_VALUE_H

#include "ddl/relation_history.h"
#include "plan/table_plan.h"

extern Cell *fill_values(const TablePlan *plan, const RulePlan *rule,
						 const RelationHistory *history);

#endif

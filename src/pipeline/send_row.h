/*
 * send_row.h
 *		The one path that every row takes, from change to event.
 */
#ifndef FILTERDECODE_SEND_ROW_H
#define FILTERDECODE_SEND_ROW_H

#include "pipeline/output_state.h"

/* Callers run these in the row context, and reset it afterwards. */
extern void send_row(OutputState *output, const TablePlan *plan, const Change *change);
extern void send_row_by_rule(OutputState *output, const TablePlan *plan, RulePlan *rule,
							 const Change *change);
extern int send_row_find_rules(OutputState *output, const TablePlan *plan, const Change *change,
							   const int **found);
extern void send_row_by_one_of_many(OutputState *output, const TablePlan *plan, RulePlan *rule,
									const Change *change);

#endif

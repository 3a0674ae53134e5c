/*
 * send_linked.h
 *		Sends the rows of linked tables where their parents go.
 */
#ifndef FILTERDECODE_SEND_LINKED_H
#define FILTERDECODE_SEND_LINKED_H

#include "pipeline/output_state.h"
#include "pipeline/related_maps.h"
#include "plan/table_plan_cache.h"

extern void send_linked_change(OutputState *output, const TablePlan *plan, Change *change);
extern const LinkVerdict *send_linked_verdict(OutputState *output, const TablePlan *plan,
											  TupleTableSlot *row);
extern void send_linked_commit(OutputState *output, TablePlanCache *plans);

#endif

/*
 * send_truncate.h
 *		Turns the emptying of tables into events.
 */
#ifndef FILTERDECODE_SEND_TRUNCATE_H
#define FILTERDECODE_SEND_TRUNCATE_H

#include "pipeline/output_state.h"
#include "plan/table_plan_cache.h"

extern void send_truncate(OutputState *output, TablePlanCache *cache, List *relids,
						  Truncation truncation);

/* A resync must not empty a copy that it cannot fill again. */
static inline bool
truncate_can_refill(const RulePlan *rule)
{
	return (rule->actions & ACTION_BIT(ACTION_TRUNCATE)) &&
		   (rule->actions & ACTION_BIT(ACTION_INSERT));
}

#endif

/*
 * on_error.h
 *		What happens to a change that cannot be delivered correctly.
 */
#ifndef FILTERDECODE_ON_ERROR_H
#define FILTERDECODE_ON_ERROR_H

#include "pipeline/output_state.h"

extern bool reject_carries_on(const Stream *stream);
extern void reject_change(Stream *stream, const TablePlan *plan, const RulePlan *rule,
						  Action action, const Problem *problem);
extern void reject_raise_postponed(ReorderBufferTXN *txn);

#endif

/*
 * on_error.h
 *		What happens to a change that cannot be delivered correctly.
 */
#ifndef FILTERDECODE_ON_ERROR_H
#define FILTERDECODE_ON_ERROR_H

#include "pipeline/output_state.h"

extern bool on_error_continues(const OutputState *output);
extern void on_error_reject(OutputState *output, const TablePlan *plan, const RulePlan *rule,
							Action action, const Problem *problem);
extern void on_error_raise_deferred(ReorderBufferTXN *txn);

#endif

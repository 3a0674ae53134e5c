/*
 * reject.h
 *		What happens to a change that cannot be delivered correctly.
 */
#ifndef FILTERDECODE_REJECT_H
#define FILTERDECODE_REJECT_H

#include "stream.h"

extern bool reject_carries_on(const Stream *stream);
extern void reject_change(Stream *stream, const TablePlan *plan, const RulePlan *rule,
						  Action action, const Problem *problem);
extern void reject_raise_postponed(ReorderBufferTXN *txn);

#endif

/*
 * resync_lock_wait.h
 *		Waits for locks outside their queues, and decides when a resync gives way.
 */
#ifndef FILTERDECODE_RESYNC_LOCK_WAIT_H
#define FILTERDECODE_RESYNC_LOCK_WAIT_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

/* How long a resync has waited for one kind of lock, and may. */
typedef struct LockBudget
{
	long spent_ms;
	long limit_ms;
} LockBudget;

extern LockBudget resync_lock_budget(long default_ms);
extern bool resync_budget_spend(LockBudget *budget, TimestampTz since);
extern void resync_sleep(long ms);
extern void resync_check_holders(Oid relid, LOCKMODE mode, bool may_wait);
extern void resync_wait_for_holders(List *relids, LOCKMODE mode, LockBudget *budget,
									int *holders_seen);

#endif

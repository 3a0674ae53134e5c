/*
 * resync_lock_wait.c
 *		Waits for locks outside their queues, and decides when a resync gives way.
 *
 * A process that only sleeps holds up no one who comes later, and is in no cycle
 * that the deadlock detector could end by aborting another.  The price is that
 * it must notice deadlocks and apply lock_timeout itself.  It cannot see a
 * deadlock with a second resync, which sleeps too, so every wait has a limit.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "lookup/rel_lookup.h"
#include "resync/resync_lock_status.h"
#include "resync/resync_lock_wait.h"

/* Reading the lock table is not free, so we poll less often as a wait goes on. */
#define MIN_POLL_MS 5
#define MAX_POLL_MS 100

/* Returns a budget of lock_timeout, if that is set. */
LockBudget
resync_lock_budget(long default_ms)
{
	return (LockBudget){.limit_ms = LockTimeout > 0 ? LockTimeout : default_ms};
}

/* Charges the time since "since" to the budget, and returns whether any is left. */
bool
resync_budget_spend(LockBudget *budget, TimestampTz since)
{
	budget->spent_ms += TimestampDifferenceMilliseconds(since, GetCurrentTimestamp());
	return budget->spent_ms < budget->limit_ms;
}

/* Sleeps for the whole time, unless a cancel or statement_timeout comes. */
void
resync_sleep(long ms)
{
	TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ms);

	while ((ms = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), end)) > 0)
	{
		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 ms,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* Raises the error for a holder that cannot go on until we end. */
static void
report_deadlock(const LockHolder *holder)
{
	ereport(
		ERROR,
		errcode(ERRCODE_T_R_DEADLOCK_DETECTED),
		errmsg("resync gave way to avoid a deadlock"),
		errdetail(
			"Process %d holds a lock on table \"%s\", and waits for the resync, directly or through other processes.",
			holder->pid,
			rel_label(rel_require(holder->relid))),
		errhint("Run the resync again when that process's transaction has ended."));
}

/* Raises the error for a wait that has used up its budget.  "holder" may be NULL. */
static void
report_timeout(Oid relid, const LockHolder *holder)
{
	ereport(
		ERROR,
		errcode(ERRCODE_LOCK_NOT_AVAILABLE),
		errmsg("resync could not lock table \"%s\" in time", rel_label(rel_require(relid))),
		holder == NULL	   ? errdetail("Other processes are waiting for conflicting locks.")
		: holder->pid == 0 ? errdetail("A prepared transaction holds a conflicting lock.")
						   : errdetail("Process %d holds a conflicting lock.", holder->pid),
		errhint(
			"Run the resync again when that has ended, or set \"lock_timeout\" to how long it may wait."));
}

/* Gives way if one of the holders waits for us. */
static void
check_for_deadlock(List *holders)
{
	ListCell *cell;

	foreach (cell, holders)
		if (resync_holder_waits_for_us(lfirst(cell)))
			report_deadlock(lfirst(cell));
}

/* Gives way unless we may wait on for this lock, and that can do any good. */
void
resync_check_holders(Oid relid, LOCKMODE mode, bool may_wait)
{
	List *holders = resync_conflicting_holders(list_make1_oid(relid), mode);

	check_for_deadlock(holders);
	if (!may_wait)
		report_timeout(relid, holders != NIL ? linitial(holders) : NULL);
	list_free_deep(holders);
}

/* Is the holder's transaction one of those in a list of LockHolders? */
static bool
is_among(const LockHolder *holder, List *holders)
{
	ListCell *cell;

	foreach (cell, holders)
	{
		const LockHolder *other = lfirst(cell);

		if (other->pid == holder->pid && other->lxid == holder->lxid)
			return true;
	}
	return false;
}

/* Removes from "awaited" the transactions that are not in "present". */
static List *
remove_ended(List *awaited, List *present)
{
	ListCell *cell;

	foreach (cell, awaited)
		if (!is_among(lfirst(cell), present))
			awaited = foreach_delete_current(awaited, cell);
	return awaited;
}

/* Returns one LockHolder for each transaction in a list of them. */
static List *
distinct_transactions(List *holders)
{
	List *distinct = NIL;
	ListCell *cell;

	foreach (cell, holders)
		if (!is_among(lfirst(cell), distinct))
			distinct = lappend(distinct, lfirst(cell));
	return distinct;
}

/* Adds each holder to the count at its table's position in "relids". */
static void
count_holders(List *relids, List *holders, int *counts)
{
	ListCell *holder;
	ListCell *relid;

	foreach (holder, holders)
		foreach (relid, relids)
			if (lfirst_oid(relid) == ((LockHolder *) lfirst(holder))->relid)
				counts[foreach_current_index(relid)]++;
}

/*
 * Waits for the transactions that now hold conflicting locks on the tables, as
 * WaitForLockers() does.  "holders_seen" has an element for each table, to which
 * every poll adds the number of its holders.
 */
void
resync_wait_for_holders(List *relids, LOCKMODE mode, LockBudget *budget, int *holders_seen)
{
	MemoryContext poll_context =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode poll", ALLOCSET_DEFAULT_SIZES);
	List *awaited = distinct_transactions(resync_conflicting_holders(relids, mode));
	MemoryContext previous = MemoryContextSwitchTo(poll_context);

	for (long poll_ms = MIN_POLL_MS; awaited != NIL; poll_ms = Min(poll_ms + 1, MAX_POLL_MS))
	{
		TimestampTz start = GetCurrentTimestamp();
		List *present;

		resync_sleep(poll_ms);
		present = resync_conflicting_holders(relids, mode);
		count_holders(relids, present, holders_seen);
		awaited = remove_ended(awaited, present);
		check_for_deadlock(awaited);
		if (!resync_budget_spend(budget, start) && awaited != NIL)
			report_timeout(((LockHolder *) linitial(awaited))->relid, linitial(awaited));
		MemoryContextReset(poll_context);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(poll_context);
}

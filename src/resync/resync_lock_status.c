/*
 * resync_lock_status.c
 *		Finds out who holds the locks that a resync needs, without waiting for any.
 *
 * A resync does its long waits outside the lock queues, where the deadlock
 * detector does not see it.  So it looks for deadlocks itself, with the data
 * behind pg_locks and pg_blocking_pids().
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"

#include "base/compat.h"
#include "resync/resync_lock_status.h"

/* Is this another transaction's lock on a relation here, in conflict with "mode"? */
static bool
is_conflicting_relation_lock(const LockInstanceData *lock, LOCKMODE mode)
{
	return lock->locktag.locktag_type == LOCKTAG_RELATION &&
		   lock->locktag.locktag_field1 == MyDatabaseId && lock->pid != MyProcPid &&
		   (lock->holdMask & GetLockTagsMethodTable(&lock->locktag)->conflictTab[mode]) != 0;
}

/* Returns a LockHolder for each lock on one of the tables that conflicts with "mode". */
List *
resync_conflicting_holders(List *relids, LOCKMODE mode)
{
	LockData *status = GetLockStatusData();
	List *holders = NIL;

	for (int i = 0; i < status->nelements; i++)
	{
		const LockInstanceData *lock = &status->locks[i];
		Oid relid = lock->locktag.locktag_field2;
		LockHolder *holder;

		if (!is_conflicting_relation_lock(lock, mode) || !list_member_oid(relids, relid))
			continue;
		holder = palloc(sizeof(LockHolder));
		*holder = (LockHolder){relid, lock->pid, compat_lock_instance_lxid(lock)};
		holders = lappend(holders, holder);
	}
	pfree(status->locks);
	pfree(status);
	return holders;
}

/* Adds to a list of process IDs those that block "pid" and are not in it yet. */
static List *
append_blocking_pids(List *pids, int pid)
{
	Datum array = DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(pid));
	ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
	Datum element;
	bool isnull;

	while (array_iterate(elements, &element, &isnull))
		pids = list_append_unique_int(pids, DatumGetInt32(element));
	return pids;
}

/* Does the holder wait for one of our locks, directly or through other processes? */
bool
resync_holder_waits_for_us(const LockHolder *holder)
{
	List *pids = list_make1_int(holder->pid);

	/* The list grows as we go. */
	for (int i = 0; i < list_length(pids); i++)
	{
		if (list_nth_int(pids, i) == MyProcPid)
			return true;
		pids = append_blocking_pids(pids, list_nth_int(pids, i));
	}
	return false;
}

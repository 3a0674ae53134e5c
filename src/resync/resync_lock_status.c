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
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"

#include "base/compat.h"
#include "resync/resync_lock_status.h"

/* Is this another transaction's lock on a relation of this database? */
static bool
is_others_relation_lock(const LockInstanceData *lock)
{
	return lock->locktag.locktag_type == LOCKTAG_RELATION &&
		   lock->locktag.locktag_field1 == MyDatabaseId && lock->pid != MyProcPid;
}

/* Does any of "modes" conflict with "mode" on the lock's object? */
static bool
conflicts(const LockInstanceData *lock, LOCKMASK modes, LOCKMODE mode)
{
	return (modes & GetLockTagsMethodTable(&lock->locktag)->conflictTab[mode]) != 0;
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

		if (!is_others_relation_lock(lock) || !conflicts(lock, lock->holdMask, mode) ||
			!list_member_oid(relids, relid))
			continue;
		holder = palloc(sizeof(LockHolder));
		*holder = (LockHolder){relid, lock->pid, compat_lock_instance_lxid(lock)};
		holders = lappend(holders, holder);
	}
	pfree(status->locks);
	pfree(status);
	return holders;
}

/* Is the process an autovacuum worker?  Those never wait for a second lock on their table. */
static bool
is_autovacuum(int pid)
{
	PGPROC *proc = BackendPidGetProc(pid);

	return proc != NULL && (proc->statusFlags & PROC_IS_AUTOVACUUM) != 0;
}

/*
 * Is it only an autovacuum, or requests in the table's queue, that keep us from
 * locking it in "mode"?  Polling would then wait in vain: only a request in the
 * queue cancels an autovacuum, or overtakes the requests that wait for us.
 */
bool
resync_only_queueing_helps(Oid relid, LOCKMODE mode)
{
	LockData *status = GetLockStatusData();
	bool has_obstacle = false;
	bool has_holder = false;

	for (int i = 0; i < status->nelements; i++)
	{
		const LockInstanceData *lock = &status->locks[i];

		if (!is_others_relation_lock(lock) || lock->locktag.locktag_field2 != relid)
			continue;
		if (conflicts(lock, lock->holdMask, mode) && !is_autovacuum(lock->pid))
			has_holder = true;
		if (conflicts(lock, lock->holdMask | LOCKBIT_ON(lock->waitLockMode), mode))
			has_obstacle = true;
	}
	pfree(status->locks);
	pfree(status);
	return has_obstacle && !has_holder;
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

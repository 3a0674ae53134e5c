/*
 * resync_lock_queue.c
 *		Waits briefly in a table's lock queue, so that no one else loses a deadlock.
 *
 * Only a request in the queue makes new writers wait, so a resync of a busy
 * table cannot do without one.  But while it waits there it can be part of a
 * deadlock, and the server aborts whichever process notices.  Another process
 * can notice in two ways:
 *
 * - As it joins the same queue, if each of us holds a lock on the table that the
 *	 other waits for.  So while we hold a lock on a table, we do not queue behind
 *	 an application's transaction that holds one too.
 * - In its one deadlock check, deadlock_timeout after it began to wait.  So we
 *	 stay for less than that, and do not queue while someone's check is due.
 *
 * Sessions can have a deadlock_timeout of their own, which we cannot see.  For
 * their sake, and to release the writers early, we also run our own check every
 * few milliseconds.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/resowner.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "resync/resync_lock_queue.h"

#define DEADLOCK_CHECK_INTERVAL_MS 5

/* A deadlock_timeout above the default may be this session's alone. */
#define DEFAULT_DEADLOCK_TIMEOUT_MS 1000

/* Returns how long we may keep others waiting and still wait in a queue ourselves. */
int
resync_max_queue_ms(void)
{
	return Max(1, Min(DeadlockTimeout, DEFAULT_DEADLOCK_TIMEOUT_MS) / 2);
}

/* Does this transaction hold a lock on the table, in any mode but one? */
bool
resync_holds_other_lock(Oid relid, LOCKMODE except)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	for (LOCKMODE mode = AccessShareLock; mode <= MaxLockMode; mode++)
		if (mode != except && compat_lock_is_held(&tag, mode))
			return true;
	return false;
}

/* Does a cursor or a running statement of this session have the locked table open? */
static bool
is_open(Oid relid)
{
	Relation relation = relation_open(relid, NoLock);
	bool has_other_user = relation->rd_refcnt > 1;

	relation_close(relation, NoLock);
	return has_other_user;
}

/*
 * Releases the AccessShareLock that earlier statements left on a table, if that is
 * all they have, so that we can queue for it.  Redefining a view leaves one.
 *
 * Our own lock in mode "ours" keeps out all that it did.  Whenever we let go of
 * that, we raise an error if the table has changed meanwhile.  Outside a
 * subtransaction that error ends the work that had relied on the lock.
 */
void
resync_release_read_lock(Oid relid, LOCKMODE ours)
{
	ResourceOwner owner = CurrentResourceOwner;
	LOCALLOCK *local;
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	Assert(compat_lock_is_held(&tag, ours));
	for (LOCKMODE mode = AccessShareLock; mode <= MaxLockMode; mode++)
		if (compat_lock_is_held(&tag, mode) != (mode == AccessShareLock || mode == ours))
			return;
	if (IsSubTransaction() || is_open(relid))
		return;

	/* Each statement may have taken it many times, and under a resource owner of its own. */
	local = compat_lock_again(&tag, AccessShareLock);
	for (int64 count = local->nLocks; count > 0; count--)
	{
		CurrentResourceOwner = local->lockOwners[0].owner;
		(void) LockRelease(&tag, AccessShareLock, false);
	}
	CurrentResourceOwner = owner;
}

/* Will a process that waits for a lock now run its deadlock check before the deadline? */
bool
resync_deadlock_check_is_due(TimestampTz deadline)
{
	int margin_ms = DeadlockTimeout / 4; /* neither of us runs exactly on time */
	TimestampTz from = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), -margin_ms);
	TimestampTz until = TimestampTzPlusMilliseconds(deadline, margin_ms);

	/* No lock is needed: a wait that begins meanwhile has its check after the deadline. */
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		PGPROC *proc = &ProcGlobal->allProcs[i];
		TimestampTz start = (TimestampTz) pg_atomic_read_u64(&proc->waitStart);
		TimestampTz check = TimestampTzPlusMilliseconds(start, (int64) DeadlockTimeout);

		if (proc->waitLock != NULL && from <= check && check <= until)
			return true;
	}
	return false;
}

/* Returns a timer that makes a lock wait run the deadlock detector, as its own does once. */
static TimeoutId
deadlock_check_timer(void)
{
	static TimeoutId timer = MAX_TIMEOUTS;

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, CheckDeadLockAlert);
	return timer;
}

/* Changes a setting until the current GUC nest level ends. */
static void
set_for_wait(const char *name, const char *value)
{
	(void)
		set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/* Takes the lock, or raises a lock timeout or a deadlock.  The caller stops the timer. */
static void
lock_or_fail(Oid relid, LOCKMODE mode, TimestampTz deadline, TimeoutId timer)
{
	TimestampTz now = GetCurrentTimestamp();
	int nest_level = NewGUCNestLevel();

	set_for_wait("lock_timeout",
				 psprintf("%ld", Max(1, TimestampDifferenceMilliseconds(now, deadline))));

	/* Our checks are no news for the log, nor our deadlocks for pg_stat_database. */
	set_for_wait("log_lock_waits", "off");
	set_for_wait("track_counts", "off");

	enable_timeout_every(timer, TimestampTzPlusMilliseconds(now, 1), DEADLOCK_CHECK_INTERVAL_MS);
	LockRelationOid(relid, mode);

	/* lock_timeout may have fired just as the lock was granted. */
	CHECK_FOR_INTERRUPTS();
	AtEOXact_GUC(false, nest_level);
}

/* Keeps a lock_timeout that fired just after a deadlock from cancelling the resync. */
static void
discard_late_lock_timeout(void)
{
	if (get_timeout_indicator(LOCK_TIMEOUT, true) &&
		!get_timeout_indicator(STATEMENT_TIMEOUT, false))
		QueryCancelPending = false;
}

/*
 * Waits for a lock until the deadline at most.  If granted, it belongs to
 * CurTransactionResourceOwner.  As any wait does, this cancels an autovacuum
 * that is in the way.
 */
LockOutcome
resync_lock_in_queue(Oid relid, LOCKMODE mode, TimestampTz deadline)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	TimeoutId timer = deadlock_check_timer();
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		lock_or_fail(relid, mode, deadline, timer);
		disable_timeout(timer, false);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		disable_timeout(timer, false);
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (error == NULL)
		return OUTCOME_GRANTED;
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		return OUTCOME_TIMED_OUT;
	if (error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)
		ReThrowError(error);
	discard_late_lock_timeout();
	return OUTCOME_DEADLOCKED;
}

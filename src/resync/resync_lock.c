/*
 * resync_lock.c
 *		Takes a resync's locks: first against DDL, and at its end against writers.
 *
 * Both are taken in short attempts that get the locks of all tables or release
 * them again.  Between attempts we wait outside the lock queues.
 *
 * An attempt on the writers makes new ones wait until the present ones have
 * finished.  Those can only finish if they need no table that we have already
 * locked, so we lock the tables in the order in which the writers do, which we
 * learn from the locks that they hold.  If they have no common order and never
 * pause, no attempt can succeed, and the resync gives way.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "lookup/rel_lookup.h"
#include "resync/resync_definition.h"
#include "resync/resync_lock.h"
#include "resync/resync_lock_queue.h"
#include "resync/resync_lock_status.h"
#include "resync/resync_lock_wait.h"

/* Lets writers go on, but keeps out ATTACH, DETACH and other DDL. */
#define DDL_LOCK ShareUpdateExclusiveLock

/* Keeps out writers as well. */
#define WRITER_LOCK ShareLock

/* How long an attempt may last at first.  It doubles whenever that was too short. */
#define FIRST_ATTEMPT_MS 50

#define DDL_RETRY_MS 100

/* How long lock_by_overtaking() stays in the queue, and how often it reads the lock table. */
#define OVERTAKE_MS 3
#define POLLS_PER_OVERTAKE 10

/* After holding writers up in vain, we leave them alone for this many times as long. */
#define BACKOFF_FACTOR 9

/* Without lock_timeout: the limits on waiting for transactions, and on failed attempts. */
#define DEFAULT_WAIT_MS 60000L
#define DEFAULT_RETRY_MS 10000L

/* One table's place in the order of locking. */
typedef struct LockTarget
{
	Oid relid;
	int position; /* in the caller's list, where a parent precedes its children */
	const int *holders_seen; /* writers lock first what they hold most often */
	int last_overtaken; /* the last attempt in which writers had it, and we another */
} LockTarget;

struct WriterLockout
{
	List *relids;
	List *targets; /* of LockTarget, in the order of locking */
	int *holders_seen; /* for each of relids */
	LockBudget wait_budget;
	LockBudget retry_budget;
	int attempts;
	int attempt_ms; /* how long the next may last */
	long backoff_ms; /* how long to sleep before it */
};

/* The state of one attempt on the writers. */
typedef struct Attempt
{
	TimestampTz deadline;
	bool is_retry;
	List *locked; /* tables on which we have WRITER_LOCK */
	List *unprotected; /* tables on which we gave up DDL_LOCK */
	List *definitions; /* of those, at that moment */
	Oid failed; /* the table that we could not lock */
	bool caller_has_lock; /* on that table, so that we could not queue for it */
} Attempt;

/*
 * Locks without waiting.  Our locks all belong to the transaction's resource
 * owner, as those from resync_lock_in_queue() do, so that we can release any.
 */
static bool
lock_if_free(Oid relid, LOCKMODE mode)
{
	ResourceOwner owner = CurrentResourceOwner;
	bool granted;

	CurrentResourceOwner = CurTransactionResourceOwner;
	granted = ConditionalLockRelationOid(relid, mode);
	CurrentResourceOwner = owner;
	return granted;
}

/* Releases one of our locks on each of the tables. */
static void
unlock_all(List *relids, LOCKMODE mode)
{
	ResourceOwner owner = CurrentResourceOwner;
	ListCell *cell;

	CurrentResourceOwner = CurTransactionResourceOwner;
	foreach (cell, relids)
		UnlockRelationOid(lfirst_oid(cell), mode);
	CurrentResourceOwner = owner;
}

/*
 * Joins the queue of a table on which we hold a lock, just long enough to overtake
 * those who wait for us or to cancel an autovacuum.  It does so only while no
 * application holds a conflicting lock, so that there is none to deadlock with.
 */
static bool
lock_by_overtaking(Oid relid, LOCKMODE mode)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), OVERTAKE_MS);

	return !resync_deadlock_check_is_due(deadline) && resync_only_queueing_helps(relid, mode) &&
		   resync_lock_in_queue(relid, mode, deadline) == OUTCOME_GRANTED;
}

/* Waits for a lock until the deadline: in its queue when that is safe, else by polling. */
static LockOutcome
lock_before(Oid relid, LOCKMODE mode, TimestampTz deadline)
{
	bool has_other_lock = resync_holds_other_lock(relid, NoLock);

	for (int polls = 0; !lock_if_free(relid, mode); polls++)
	{
		if (has_other_lock && polls % POLLS_PER_OVERTAKE == 0 && lock_by_overtaking(relid, mode))
			break;
		if (GetCurrentTimestamp() >= deadline)
			return OUTCOME_TIMED_OUT;
		if (!has_other_lock && !resync_deadlock_check_is_due(deadline))
			return resync_lock_in_queue(relid, mode, deadline);
		resync_sleep(1);
	}
	return OUTCOME_GRANTED;
}

/* Returns when an attempt that starts now must end. */
static TimestampTz
attempt_deadline(int attempt_ms, const LockBudget *budget)
{
	long ms = Min(Min(attempt_ms, resync_max_queue_ms()), budget->limit_ms);

	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ms);
}

/* Takes DDL_LOCK on all the tables, or on none and returns the one that is busy. */
static Oid
attempt_ddl_locks(List *relids, TimestampTz deadline)
{
	List *locked = NIL;
	Oid busy = InvalidOid;
	ListCell *cell;

	foreach (cell, relids)
	{
		if (lock_before(lfirst_oid(cell), DDL_LOCK, deadline) != OUTCOME_GRANTED)
		{
			busy = lfirst_oid(cell);
			unlock_all(locked, DDL_LOCK);
			break;
		}
		locked = lappend_oid(locked, lfirst_oid(cell));
	}
	list_free(locked);
	return busy;
}

/* Takes DDL_LOCK on all the tables, or gives way. */
static void
take_ddl_locks(List *relids, LockBudget *budget)
{
	TimestampTz start = GetCurrentTimestamp();
	Oid busy;

	while (OidIsValid(busy = attempt_ddl_locks(relids, attempt_deadline(FIRST_ATTEMPT_MS, budget))))
	{
		resync_check_holders(busy, DDL_LOCK, resync_budget_spend(budget, start));
		start = GetCurrentTimestamp();
		resync_sleep(Min(DDL_RETRY_MS, budget->limit_ms - budget->spent_ms));
	}
}

/* Keeps DDL and VACUUM off the tables until the transaction ends, or gives way. */
void
resync_lock_out_ddl(List *relids)
{
	LockBudget budget = resync_lock_budget(DEFAULT_WAIT_MS);

	take_ddl_locks(relids, &budget);
}

/* Undoes resync_lock_out_ddl(). */
void
resync_unlock_ddl(List *relids)
{
	unlock_all(relids, DDL_LOCK);
}

/*
 * Prepares to stop the writers of tables that resync_lock_out_ddl() has locked.
 * The longer the copy took, the longer it is worth waiting.
 */
WriterLockout *
resync_lockout_create(List *relids, long copy_ms)
{
	WriterLockout *lockout = palloc(sizeof(WriterLockout));
	ListCell *cell;

	*lockout = (WriterLockout){
		.relids = relids,
		.holders_seen = palloc0(list_length(relids) * sizeof(int)),
		.wait_budget = resync_lock_budget(Max(DEFAULT_WAIT_MS, copy_ms)),
		.retry_budget = resync_lock_budget(Max(DEFAULT_RETRY_MS, copy_ms)),
		.attempt_ms = FIRST_ATTEMPT_MS,
	};
	foreach (cell, relids)
	{
		LockTarget *target = palloc(sizeof(LockTarget));
		int position = foreach_current_index(cell);

		*target = (LockTarget){lfirst_oid(cell), position, &lockout->holders_seen[position]};
		lockout->targets = lappend(lockout->targets, target);
	}
	return lockout;
}

/* Waits until an attempt is worthwhile, without holding up any writer, or gives way. */
void
resync_lockout_wait(WriterLockout *lockout)
{
	resync_sleep(lockout->backoff_ms);
	resync_wait_for_holders(lockout->relids,
							WRITER_LOCK,
							&lockout->wait_budget,
							lockout->holders_seen);
}

/* Sorts LockTargets into our best guess at the order in which writers lock them. */
static int
compare_targets(const ListCell *left, const ListCell *right)
{
	const LockTarget *a = lfirst(left);
	const LockTarget *b = lfirst(right);

	if (a->last_overtaken != b->last_overtaken)
		return b->last_overtaken - a->last_overtaken;
	if (*a->holders_seen != *b->holders_seen)
		return *b->holders_seen - *a->holders_seen;
	return a->position - b->position;
}

/*
 * Notes which tables writers hold while a failed attempt has others.  They lock
 * those before the ones that we have, or we would have kept them out.
 */
static void
learn_order(WriterLockout *lockout)
{
	List *holders = resync_conflicting_holders(lockout->relids, WRITER_LOCK);
	ListCell *holder;
	ListCell *cell;

	foreach (holder, holders)
		foreach (cell, lockout->targets)
		{
			LockTarget *target = lfirst(cell);

			if (target->relid == ((LockHolder *) lfirst(holder))->relid)
				target->last_overtaken = lockout->attempts;
		}
	list_free_deep(holders);
}

/* Takes WRITER_LOCK on one table before the attempt's deadline. */
static LockOutcome
lock_out_writers_of(Attempt *attempt, Oid relid)
{
	if (lock_if_free(relid, WRITER_LOCK))
		return OUTCOME_GRANTED;

	/* If waiting for a pause has failed, a lock that the caller no longer needs must go. */
	if (attempt->is_retry && !resync_only_queueing_helps(relid, WRITER_LOCK))
		resync_release_read_lock(relid, DDL_LOCK);

	/* We can join the queue only with no lock on the table; see resync_lock_queue.c. */
	if (!resync_holds_other_lock(relid, DDL_LOCK))
	{
		attempt->definitions = lappend(attempt->definitions, resync_definition_read(relid));
		attempt->unprotected = lappend_oid(attempt->unprotected, relid);
		unlock_all(list_make1_oid(relid), DDL_LOCK);
	}
	attempt->caller_has_lock = resync_holds_other_lock(relid, NoLock);
	return lock_before(relid, WRITER_LOCK, attempt->deadline);
}

/* Takes WRITER_LOCK on each table in turn, and then DDL_LOCK again, up to the first failure. */
static LockOutcome
lock_out_writers(Attempt *attempt, List *targets)
{
	ListCell *cell;

	foreach (cell, targets)
	{
		Oid relid = ((LockTarget *) lfirst(cell))->relid;
		LockOutcome outcome = lock_out_writers_of(attempt, relid);

		if (outcome != OUTCOME_GRANTED)
		{
			attempt->failed = relid;
			return outcome;
		}
		attempt->locked = lappend_oid(attempt->locked, relid);
	}

	/* WRITER_LOCK alone would admit REINDEX, and we would wait for it to read a TOAST value. */
	attempt->failed = attempt_ddl_locks(attempt->unprotected, GetCurrentTimestamp());
	return OidIsValid(attempt->failed) ? OUTCOME_TIMED_OUT : OUTCOME_GRANTED;
}

/* Explains a failed attempt.  For use within ereport(). */
static int
errdetail_attempt(const Attempt *attempt, LockOutcome outcome)
{
	if (attempt->caller_has_lock)
	{
		errdetail(
			"The writers never pause, and this transaction has a lock of its own on the table, so it cannot safely make them wait.");
		return errhint("Run the resync in a transaction of its own.");
	}
	if (outcome == OUTCOME_DEADLOCKED)
	{
		errdetail("The writers never pause, and lock the tables in conflicting orders.");
		return errhint(
			"Resync each table in a transaction of its own, or run the resync when there are fewer writes.");
	}
	errdetail("Transactions that write to it overlap for too long.");
	return errhint(
		"Run the resync when write transactions are shorter, or set \"lock_timeout\" to how long it may keep trying.");
}

/* Releases the writers after a failed attempt, and plans the next, or gives way. */
static void
back_off(WriterLockout *lockout, const Attempt *attempt, LockOutcome outcome, TimestampTz start)
{
	LockBudget *budget = &lockout->retry_budget;
	long attempt_ms = TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
	bool held_up_writers = attempt->locked != NIL || !attempt->caller_has_lock;

	Assert(outcome != OUTCOME_GRANTED && OidIsValid(attempt->failed));
	if (attempt->locked != NIL)
		learn_order(lockout);
	unlock_all(attempt->locked, WRITER_LOCK);

	lockout->backoff_ms = held_up_writers ? BACKOFF_FACTOR * attempt_ms : 0;
	budget->spent_ms += lockout->backoff_ms;
	if (!resync_budget_spend(budget, start))
		ereport(ERROR,
				errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("resync could not stop the writers of table \"%s\"",
					   rel_label(rel_require(attempt->failed))),
				errdetail_attempt(attempt, outcome));
	if (outcome == OUTCOME_TIMED_OUT)
		lockout->attempt_ms = Min(2 * lockout->attempt_ms, resync_max_queue_ms());
	take_ddl_locks(attempt->unprotected, &lockout->wait_budget);
}

/*
 * Tries to stop the writers of all the tables until the transaction ends.  After
 * a failure the caller waits, catches up and tries again, unless we gave way.
 */
bool
resync_lockout_attempt(WriterLockout *lockout)
{
	TimestampTz start = GetCurrentTimestamp();
	Attempt attempt = {attempt_deadline(lockout->attempt_ms, &lockout->retry_budget)};
	LockOutcome outcome;
	ListCell *cell;

	attempt.is_retry = ++lockout->attempts > 1;
	list_sort(lockout->targets, compare_targets);
	outcome = lock_out_writers(&attempt, lockout->targets);
	if (outcome != OUTCOME_GRANTED)
		back_off(lockout, &attempt, outcome, start);

	/* Either way, DDL is locked out again. */
	Assert(list_length(attempt.definitions) == list_length(attempt.unprotected));
	foreach (cell, attempt.definitions)
		resync_definition_check(lfirst(cell));
	return outcome == OUTCOME_GRANTED;
}

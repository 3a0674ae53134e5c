/*
 * resync_lock.c
 *		Stops the writers of some tables, without making them queue for long.
 *
 * While we wait for a SHARE lock, new writers wait behind us.  So each attempt
 * is short, and between attempts we wait for the old writers outside the queue.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "resync/resync_lock.h"

#define FIRST_PATIENCE_MS 25

/* Writers that always overlap for longer than this would starve us. */
#define ATTEMPTS_PER_DOUBLING 4
#define MAX_DOUBLINGS 20

static void
lock_before(List *relids, TimestampTz deadline)
{
	int settings_level = NewGUCNestLevel();
	ListCell *cell;

	foreach (cell, relids)
	{
		long left = Max(1, TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline));

		(void) set_config_option("lock_timeout",
								 psprintf("%ld", left),
								 PGC_USERSET,
								 PGC_S_SESSION,
								 GUC_ACTION_SAVE,
								 true,
								 0,
								 false);
		LockRelationOid(lfirst_oid(cell), ShareLock);
	}

	/* The timer may have fired just as the lock was granted. */
	CHECK_FOR_INTERRUPTS();
	AtEOXact_GUC(false, settings_level);
}

/* The subtransaction gives back the locks of an attempt that fails halfway. */
static bool
try_to_lock(List *relids, int patience_ms)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		lock_before(relids, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), patience_ms));
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	return error == NULL;
}

static void
wait_for_present_writers(List *relids)
{
	List *tags = NIL;
	ListCell *cell;

	foreach (cell, relids)
	{
		LOCKTAG *tag = palloc(sizeof(LOCKTAG));

		SET_LOCKTAG_RELATION(*tag, MyDatabaseId, lfirst_oid(cell));
		tags = lappend(tags, tag);
	}
	WaitForLockersMultiple(tags, ShareLock, false);
	list_free_deep(tags);
}

static int
doubled_patience(int times)
{
	return FIRST_PATIENCE_MS << Min(times, MAX_DOUBLINGS);
}

/*
 * Attempts count from 0.  After a failure the caller catches up, and tries
 * again.  The locks last until the transaction ends.
 */
bool
resync_try_to_stop_writers(List *relids, int attempt)
{
	TimestampTz start = GetCurrentTimestamp();

	/* We give way before the deadlock check could pick a writer as victim. */
	int longest_ms = Max(FIRST_PATIENCE_MS, DeadlockTimeout / 2);

	/* What piles up during a long wait must not be copied under the lock. */
	wait_for_present_writers(relids);
	if (TimestampDifferenceExceeds(start, GetCurrentTimestamp(), doubled_patience(attempt)))
		return false;
	return try_to_lock(relids, Min(doubled_patience(attempt / ATTEMPTS_PER_DOUBLING), longest_ms));
}

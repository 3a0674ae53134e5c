/*
 * present_snapshot.c
 *		Lets a decoding callback read tables as they are now.
 *
 * Its catalogs are those of the past, and a walsender's snapshots do not hold
 * back vacuum.  Both are undone here for the length of one function.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "base/sorted_oids.h"
#include "lookup/invalidation.h"
#include "related/present_snapshot.h"

/* Sets the flags by which others decide whether our xmin counts. */
static void
set_status_flags(uint8 flags)
{
	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags = flags;
	ProcGlobal->statusFlags[MyProc->pgxactoff] = flags;
	LWLockRelease(ProcArrayLock);
}

/* Waits, as a checkpoint does, until the commit log has all commits that the WAL has. */
static void
wait_for_commit_log(void)
{
	int count;
	VirtualTransactionId *committing = GetVirtualXIDsDelayingChkpt(&count, DELAY_CHKPT_START);

	while (count > 0 && HaveVirtualXIDsDelayingChkpt(committing, count, DELAY_CHKPT_START))
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(1000);
	}
}

/*
 * The sorted XIDs that have committed, though they are running for a snapshot.  A
 * commit that waits for a synchronous standby is one, and the stream may be past it.
 */
static List *
committed_but_running(Snapshot snapshot)
{
	TransactionId next = ReadNextTransactionId();
	TransactionId xid = snapshot->xmax;
	List *xids = NIL;

	if (snapshot->takenDuringRecovery)
		return NIL;
	for (uint32 i = 0; i < snapshot->xcnt; i++)
		if (TransactionIdDidCommit(snapshot->xip[i]))
			xids = lappend_oid(xids, snapshot->xip[i]);
	while (TransactionIdPrecedes(xid, next))
	{
		if (TransactionIdDidCommit(xid))
			xids = lappend_oid(xids, xid);
		TransactionIdAdvance(xid);
	}
	return sorted_oids(xids);
}

/* Makes the catalogs and the server's caches show what a snapshot sees. */
static void
show_catalogs(Snapshot snapshot, HTAB *tuple_cids)
{
	TeardownHistoricSnapshot(false);
	SetupHistoricSnapshot(snapshot, tuple_cids);
	inval_execute_muted(NULL, 0);
}

/* Calls the function under a new snapshot, which the catalogs show too. */
static void
call_in_present(PresentFunction function, void *arg)
{
	Snapshot past = GetCatalogSnapshot(RelationRelationId);
	HTAB *tuple_cids = HistoricSnapshotGetTupleCids();
	Snapshot snapshot;
	List *committed;

	wait_for_commit_log();
	InvalidateCatalogSnapshot();
	snapshot = RegisterSnapshot(GetNonHistoricCatalogSnapshot(RelationRelationId));
	InvalidateCatalogSnapshot();
	committed = committed_but_running(snapshot);

	/* A session that polls may have changes of its own, which are in no stream yet. */
	snapshot->curcid = FirstCommandId;
	show_catalogs(snapshot, NULL);
	function(snapshot, committed, arg);
	show_catalogs(past, tuple_cids);
	UnregisterSnapshot(snapshot);
}

/* Runs a function in the present.  After an error the stream ends, and with it the past. */
void
present_snapshot_run(PresentFunction function, void *arg)
{
	uint8 flags = MyProc->statusFlags;

	Assert(HistoricSnapshotActive());
	set_status_flags(flags & ~PROC_IN_LOGICAL_DECODING);
	PG_TRY();
	{
		call_in_present(function, arg);
	}
	PG_FINALLY();
	{
		set_status_flags(flags);
	}
	PG_END_TRY();
}

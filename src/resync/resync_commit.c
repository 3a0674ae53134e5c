/*
 * resync_commit.c
 *		Keeps a resync's commit from waiting for a synchronous standby.
 *
 * Locks are held during that wait, and the standby, which may be the consumer,
 * would first have to take in the whole copy.  So we lower synchronous_commit.
 * A lost resync can be run again, but the same then holds for whatever else the
 * transaction writes, before or after, and the user must be told of that.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "utils/guc.h"

#include "resync/resync_commit.h"

/* Where this transaction's WAL ended after its last resync, until a warning is given. */
static XLogRecPtr end_of_resync = InvalidXLogRecPtr;

/* Has the transaction written anything but resyncs so far? */
bool
resync_transaction_has_other_writes(void)
{
	return TransactionIdIsValid(GetTopTransactionIdIfAny()) && XactLastRecEnd != end_of_resync;
}

/* Tells the user that the transaction's other writes commit locally too. */
static void
warn_of_other_writes(void)
{
	end_of_resync = InvalidXLogRecPtr;
	ereport(
		WARNING,
		errmsg("this transaction's other writes will not wait for a synchronous standby"),
		errdetail(
			"A resync lowers \"synchronous_commit\" to \"local\", because writers wait until its commit is done."),
		errhint(
			"Run the resync in a transaction of its own, or set \"synchronous_commit\" again with SET LOCAL after it."));
}

/* Is a resync's lowering of synchronous_commit in effect, and not yet warned of? */
static bool
is_silently_lowered(void)
{
	return !XLogRecPtrIsInvalid(end_of_resync) &&
		   synchronous_commit == SYNCHRONOUS_COMMIT_LOCAL_FLUSH;
}

/* An XactCallback that looks for writes after the last resync. */
static void
check_at_commit(XactEvent event, void *arg)
{
	if ((event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) &&
		is_silently_lowered() && resync_transaction_has_other_writes())
		warn_of_other_writes();
	end_of_resync = InvalidXLogRecPtr;
}

/* Would the commit wait for a standby, as things are? */
static bool
commit_would_wait(void)
{
	return SyncRepRequested() && SyncRepStandbyNames != NULL && SyncRepStandbyNames[0] != '\0';
}

/* Call at the end of a resync, with what held for the transaction at its start. */
void
resync_commit_locally(bool has_other_writes)
{
	static bool callback_registered = false;

	Assert(TransactionIdIsValid(GetTopTransactionIdIfAny()));
	if (!commit_would_wait() && !is_silently_lowered())
		return;
	if (!callback_registered)
		RegisterXactCallback(check_at_commit, NULL);
	callback_registered = true;

	(void) set_config_option("synchronous_commit",
							 "local",
							 PGC_USERSET,
							 PGC_S_SESSION,
							 GUC_ACTION_LOCAL,
							 true,
							 0,
							 false);
	end_of_resync = XactLastRecEnd;
	if (has_other_writes)
		warn_of_other_writes();
}

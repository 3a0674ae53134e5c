/*
 * concurrent_abort.c
 *		Reading the catalogs as seen by a transaction that may yet abort.
 *
 * Once it has, its catalog rows can vanish, so the server checks for an abort at
 * each step of a scan.  That check fails with an internal error if one scan is
 * nested in another, as in listing a publication's tables.  For such work we
 * turn it off, and check before and after instead.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "storage/procarray.h"

#include "lookup/concurrent_abort.h"

/* Has the transaction, if there is one, aborted by now? */
static bool
has_aborted(TransactionId xid)
{
	return TransactionIdIsValid(xid) && !TransactionIdIsInProgress(xid) &&
		   !TransactionIdDidCommit(xid);
}

/* If so, raises the error at which the reorder buffer drops the transaction's changes. */
static void
stop_if_aborted(TransactionId xid)
{
	if (has_aborted(xid))
		ereport(ERROR,
				errcode(ERRCODE_TRANSACTION_ROLLBACK),
				errmsg("transaction %u aborted while it was being decoded", xid));
}

/*
 * Turns the check off after the last change of a block or a prepared transaction.
 * Returns false if the top-level transaction has aborted.
 */
bool
concurrent_abort_stop_checking(TransactionId top)
{
	bool was_checking = TransactionIdIsValid(CheckXidAlive);

	CheckXidAlive = InvalidTransactionId;
	return !was_checking || !has_aborted(top);
}

/*
 * Turns the check off.  Returns the argument for concurrent_abort_resume(), which an error
 * may skip.
 */
TransactionId
concurrent_abort_suspend(void)
{
	TransactionId xid = CheckXidAlive;

	stop_if_aborted(xid);
	CheckXidAlive = InvalidTransactionId;
	return xid;
}

/* Turns it on again.  Keep nothing of what was read until this has returned. */
void
concurrent_abort_resume(TransactionId xid)
{
	CheckXidAlive = xid;
	stop_if_aborted(xid);
}

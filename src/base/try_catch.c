/*
 * try_catch.c
 *		Catches the errors that one rule or one row is to blame for.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "base/fixed_gucs.h"
#include "base/try_catch.h"

/*
 * A cancel, a lack of resources or damage is not the row's fault, and the
 * reorder buffer relies on class 40 to notice a concurrent abort.
 */
static bool
may_catch(int sqlstate, int flags)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	if (!(flags & CATCH_SERVER_ERRORS))
		return category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
			   sqlstate == ERRCODE_UNTRANSLATABLE_CHARACTER;

	return category != ERRCODE_TRANSACTION_ROLLBACK && category != ERRCODE_INSUFFICIENT_RESOURCES &&
		   category != ERRCODE_OPERATOR_INTERVENTION && category != ERRCODE_SYSTEM_ERROR &&
		   sqlstate != ERRCODE_LOCK_NOT_AVAILABLE && sqlstate != ERRCODE_DATA_CORRUPTED &&
		   sqlstate != ERRCODE_INDEX_CORRUPTED;
}

static ErrorData *
catch_error(TryFunction work, void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return error;
}

static ErrorData *
catch_error_under_fixed_gucs(TryFunction work, void *arg, int flags)
{
	OutputGucs saved;
	ErrorData *error;

	if (!(flags & CATCH_FIXED_GUCS))
		return catch_error(work, arg);

	fixed_gucs_assign(&saved);
	error = catch_error(work, arg);
	fixed_gucs_restore(&saved);
	return error;
}

/* Only a subtransaction's abort releases what failed server code held. */
static ErrorData *
catch_error_in_subtransaction(TryFunction work, void *arg, int flags)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	TransactionId xid_in_progress = CheckXidAlive;
	ErrorData *error;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	error = catch_error_under_fixed_gucs(work, arg, flags);
	if (error == NULL)
		ReleaseCurrentSubTransaction();
	else
		RollbackAndReleaseCurrentSubTransaction();

	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	CheckXidAlive = xid_in_progress; /* an abort clears it */
	return error;
}

/*
 * Returns NULL, or the error that the work raised, in the current memory
 * context.  Its texts may quote values from a row.
 */
ErrorData *
try_catch(TryFunction work, void *arg, int flags)
{
	ErrorData *error;

	if ((flags & CATCH_SERVER_ERRORS) && (flags & CATCH_IN_SUBXACT))
		error = catch_error_in_subtransaction(work, arg, flags);
	else
		error = catch_error_under_fixed_gucs(work, arg, flags);

	if (unlikely(error != NULL) && !may_catch(error->sqlerrcode, flags))
		ReThrowError(error);
	return error;
}

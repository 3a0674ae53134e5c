/*
 * deferred_error.c
 *		Holds back the errors of a transaction that may yet abort.
 *
 * Each subtransaction keeps its first one.  The reorder buffer unlinks those
 * that abort, so what is left at the end is about changes that did happen.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "pipeline/deferred_error.h"

/* A transaction's output_plugin_private, which starts out NULL. */
typedef struct Postponed
{
	MemoryContext context; /* the top-level transaction's */
	Complaint *complaint;
} Postponed;

static const Complaint *
complaint_of(const ReorderBufferTXN *txn)
{
	const Postponed *postponed = txn->output_plugin_private;

	return postponed ? postponed->complaint : NULL;
}

bool
postpone_has_complaint(const ReorderBufferTXN *subtransaction)
{
	return complaint_of(subtransaction) != NULL;
}

static Postponed *
state_of(ReorderBufferTXN *txn, MemoryContext parent)
{
	if (txn->output_plugin_private == NULL)
	{
		MemoryContext context = txn->toptxn ? state_of(txn->toptxn, parent)->context
											: AllocSetContextCreate(parent,
																	"filterdecode postponed errors",
																	ALLOCSET_SMALL_SIZES);
		Postponed *postponed = MemoryContextAllocZero(context, sizeof(Postponed));

		postponed->context = context;
		txn->output_plugin_private = postponed;
	}
	return txn->output_plugin_private;
}

void
postpone_add(ReorderBufferTXN *subtransaction, const Complaint *complaint, MemoryContext parent)
{
	Postponed *postponed = state_of(subtransaction, parent);
	Complaint *copy = MemoryContextAlloc(postponed->context, sizeof(Complaint));

	*copy = *complaint;
	copy->message = MemoryContextStrdup(postponed->context, complaint->message);
	copy->detail = MemoryContextStrdup(postponed->context, complaint->detail);
	copy->hint = MemoryContextStrdup(postponed->context, complaint->hint);
	postponed->complaint = copy;
}

/* The earliest complaint that stands in a top-level transaction, or NULL. */
const Complaint *
postpone_first(ReorderBufferTXN *txn)
{
	const Complaint *first = complaint_of(txn);
	dlist_iter iter;

	dlist_foreach (iter, &txn->subtxns)
	{
		const Complaint *complaint =
			complaint_of(dlist_container(ReorderBufferTXN, node, iter.cur));

		if (complaint != NULL && (first == NULL || complaint->lsn < first->lsn))
			first = complaint;
	}
	return first;
}

/* For a transaction or subtransaction that has ended. */
void
postpone_discard(ReorderBufferTXN *txn)
{
	Postponed *postponed = txn->output_plugin_private;
	dlist_iter iter;

	if (postponed == NULL)
		return;
	txn->output_plugin_private = NULL;
	if (txn->toptxn != NULL)
		return;
	dlist_foreach (iter, &txn->subtxns)
		dlist_container(ReorderBufferTXN, node, iter.cur)->output_plugin_private = NULL;
	MemoryContextDelete(postponed->context);
}

/*
 * resync_spool.c
 *		Keeps a resync's parcels on disk until its last one has come.
 *
 * A subscriber that applies transactions before they commit would take the
 * truncate's lock, and deadlock with the writers that commit during the copy.
 * By the last parcel those have all been sent.
 */
#include "postgres.h"

#include "storage/buffile.h"
#include "utils/memutils.h"

#include "resync/resync_spool.h"

/* One resync, whose parcels all come from one transaction or subtransaction. */
typedef struct Pile
{
	TransactionId xid;
	TransactionId top_xid;
	BufFile *file;
	bool being_read;
} Pile;

struct Holdback
{
	MemoryContext context;
	MemoryContextCallback on_reset;
	List *piles;
};

/* The files outlive the transactions that decoding runs in, so no abort closes them. */
static void
close_piles(void *arg)
{
	Holdback *holdback = arg;
	ListCell *cell;

	foreach (cell, holdback->piles)
		BufFileClose(((Pile *) lfirst(cell))->file);
}

/* It lasts as long as the current memory context. */
Holdback *
holdback_create(void)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode holdback", ALLOCSET_SMALL_SIZES);
	Holdback *holdback = MemoryContextAllocZero(context, sizeof(Holdback));

	holdback->context = context;
	holdback->on_reset = (MemoryContextCallback){.func = close_piles, .arg = holdback};
	MemoryContextRegisterResetCallback(context, &holdback->on_reset);
	return holdback;
}

static Pile *
pile_of(Holdback *holdback, const ReorderBufferTXN *txn)
{
	MemoryContext previous;
	ListCell *cell;
	Pile *pile;

	foreach (cell, holdback->piles)
		if (((Pile *) lfirst(cell))->xid == txn->xid)
			return lfirst(cell);

	previous = MemoryContextSwitchTo(holdback->context);
	pile = palloc(sizeof(Pile));
	*pile = (Pile){txn->xid, txn->toptxn ? txn->toptxn->xid : txn->xid, BufFileCreateTemp(true)};
	holdback->piles = lappend(holdback->piles, pile);
	MemoryContextSwitchTo(previous);
	return pile;
}

void
holdback_put(Holdback *holdback, const ReorderBufferTXN *txn, const Parcel *parcel)
{
	BufFile *file = pile_of(holdback, txn)->file;

	BufFileWrite(file, unconstify(Parcel *, parcel), sizeof(Parcel));
	BufFileWrite(file, parcel->payload, parcel->size);
}

static void
report_unreadable(void)
{
	ereport(ERROR, errcode_for_file_access(), errmsg("could not read a resync's temporary file"));
}

/* Gives the parcels in their order, then discards them and returns false. */
bool
holdback_take(Holdback *holdback, const ReorderBufferTXN *txn, Parcel *parcel)
{
	Pile *pile = pile_of(holdback, txn);
	size_t size;

	if (!pile->being_read && BufFileSeek(pile->file, 0, 0, SEEK_SET) != 0)
		report_unreadable();
	pile->being_read = true;

	size = BufFileRead(pile->file, parcel, sizeof(Parcel));
	if (size == 0)
	{
		holdback_discard(holdback, txn);
		return false;
	}
	if (size != sizeof(Parcel))
		report_unreadable();
	parcel->payload = palloc(parcel->size);
	if (BufFileRead(pile->file, parcel->payload, parcel->size) != parcel->size)
		report_unreadable();
	return true;
}

/* For a transaction or subtransaction that has ended. */
void
holdback_discard(Holdback *holdback, const ReorderBufferTXN *txn)
{
	ListCell *cell;

	foreach (cell, holdback->piles)
	{
		Pile *pile = lfirst(cell);

		if (pile->xid != txn->xid && pile->top_xid != txn->xid)
			continue;
		holdback->piles = foreach_delete_current(holdback->piles, cell);
		BufFileClose(pile->file);
		pfree(pile);
	}
}

/*
 * dropped_rows.c
 *		What has been dropped from each open transaction.
 *
 * Of the records that a screen stops, we keep the first for each subtransaction,
 * table and epoch, as a witness.  So a replay still meets each table under each
 * state of the catalogs, which is all that the DDL tracker, the warnings and the
 * server's check for a concurrent abort go by.  The rows that are dropped after a
 * witness count in the statistics when it does, and not if it is rolled back.
 *
 * The server does not tell us of each transaction's end, so notes that it has
 * outlived are swept up from time to time.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "prefilter/dropped_rows.h"

/* Witnesses are never spilled, so a subtransaction's further tables are not screened. */
#define MAX_WITNESSES 65536

/* How far back we search for a witness, before we make do with a new one. */
#define MAX_SEARCHED_WITNESSES 32

#define MIN_NOTES_TO_SWEEP 256

typedef struct Witness
{
	XLogRecPtr lsn;
	uint64 epoch;
	Screen *screen; /* valid only in that epoch */
	int64 dropped; /* rows */
	int queued; /* rows of its own */
} Witness;

/* The notes on a transaction or subtransaction that has a witness. */
typedef struct TxnNotes
{
	TransactionId xid;
	char status;
	bool awaits_row; /* TOAST chunks may be queued whose row has not come yet */
	XLogRecPtr first_lsn; /* tells it from an earlier one that had the XID */
	uint64 queued; /* rows of all witnesses */
	int count;
	int capacity;
	int replayed;
	Witness *witnesses; /* in the order of the WAL */
} TxnNotes;

#define SH_PREFIX notes
#define SH_ELEMENT_TYPE TxnNotes
#define SH_KEY_TYPE TransactionId
#define SH_KEY xid
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct DroppedRows
{
	ReorderBuffer *buffer;
	notes_hash *txns;
	uint32 next_sweep; /* when there are this many notes */
};

/* Creates an empty set, which lasts as long as the current memory context. */
DroppedRows *
dropped_rows_create(ReorderBuffer *buffer)
{
	DroppedRows *dropped = palloc(sizeof(DroppedRows));
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode dropped", ALLOCSET_DEFAULT_SIZES);

	*dropped = (DroppedRows){buffer, notes_create(context, 64, NULL), MIN_NOTES_TO_SWEEP};
	return dropped;
}

/* Frees a transaction's notes. */
static inline void
forget(DroppedRows *dropped, TxnNotes *notes)
{
	pfree(notes->witnesses);
	notes_delete_item(dropped->txns, notes);
}

/* A transaction's notes, or NULL. */
static inline TxnNotes *
find_notes(DroppedRows *dropped, const ReorderBufferTXN *txn)
{
	TxnNotes *notes = notes_lookup(dropped->txns, txn->xid);

	if (likely(notes == NULL || notes->first_lsn == txn->first_lsn))
		return notes;
	forget(dropped, notes);
	return NULL;
}

/* Frees the notes of the transactions that have ended without a replay. */
static void
sweep(DroppedRows *dropped)
{
	notes_iterator iterator;
	TxnNotes *notes;

	notes_start_iterate(dropped->txns, &iterator);
	while ((notes = notes_iterate(dropped->txns, &iterator)) != NULL)
		if (reorder_buffer_find(dropped->buffer, notes->xid) == NULL)
			forget(dropped, notes);

	/* A sweep takes time for each slot of the table, which never shrinks. */
	dropped->next_sweep =
		Max(2 * dropped->txns->members, Max(dropped->txns->size / 4, MIN_NOTES_TO_SWEEP));
}

/* Is there no open transaction that has a witness? */
bool
dropped_rows_is_empty(DroppedRows *dropped)
{
	if (dropped->txns->members > 0 && dropped->txns->size <= MIN_NOTES_TO_SWEEP)
		sweep(dropped);
	return dropped->txns->members == 0;
}

/*
 * Call for each heap record.  Returns true if it must be kept for the sake of TOAST
 * chunks, since the server crashes if it replays those without the end of their rows.
 *
 * A transaction without notes needs no such care, as its first row is always kept.
 */
bool
dropped_rows_follow_chunks(DroppedRows *dropped, TransactionId xid, const WalChange *change)
{
	TxnNotes *notes = dropped->txns->members > 0 ? notes_lookup(dropped->txns, xid) : NULL;

	if (notes == NULL || (!notes->awaits_row && change->kind != WAL_CHUNK))
		return false;
	notes->awaits_row = !change->ends_chunks;
	return true;
}

/* Starts the notes on a transaction, at a change that will be its first witness. */
static TxnNotes *
start_notes(DroppedRows *dropped, const ReorderBufferTXN *txn, const WalChange *change)
{
	Witness *witnesses = MemoryContextAlloc(dropped->txns->ctx, sizeof(Witness));
	TxnNotes *notes;
	bool found;

	if (unlikely(dropped->txns->members >= dropped->next_sweep))
		sweep(dropped);
	notes = notes_insert(dropped->txns, txn->xid, &found);
	Assert(!found);
	*notes = (TxnNotes){txn->xid,
						notes->status,
						.awaits_row = change->is_batch && !change->ends_chunks,
						.first_lsn = txn->first_lsn,
						.capacity = 1,
						.witnesses = witnesses};
	return notes;
}

/* The transaction's witness for a screen, or NULL. */
static inline Witness *
find_witness(const TxnNotes *notes, const Screen *screen, uint64 epoch)
{
	int last = screen->last_xid == notes->xid ? Min(screen->last_witness, notes->count - 1)
											  : notes->count - 1;

	for (int i = last; i >= 0 && i > last - MAX_SEARCHED_WITNESSES; i--)
		if (notes->witnesses[i].screen == screen && notes->witnesses[i].epoch == epoch)
			return &notes->witnesses[i];
	return NULL;
}

/* Notes a record that its screen stops.  Returns false if it has to be kept even so. */
bool
dropped_rows_add(DroppedRows *dropped, const ReorderBufferTXN *txn, XLogRecPtr lsn,
				 const WalChange *change, Screen *screen, uint64 epoch)
{
	TxnNotes *notes = find_notes(dropped, txn);
	Witness *witness = notes != NULL ? find_witness(notes, screen, epoch) : NULL;

	if (witness != NULL)
	{
		witness->dropped += change->nrows;
		return true;
	}

	if (notes == NULL)
		notes = start_notes(dropped, txn, change);
	if (notes->count == MAX_WITNESSES)
		return false;
	if (notes->count == notes->capacity)
	{
		notes->witnesses = repalloc(notes->witnesses, sizeof(Witness) * 2 * notes->capacity);
		notes->capacity *= 2;
	}
	screen->last_xid = txn->xid;
	screen->last_witness = notes->count;
	notes->witnesses[notes->count++] = (Witness){lsn, epoch, screen, .queued = change->nrows};
	notes->queued += change->nrows;
	return false;
}

/* Call for each change that is replayed.  Returns how many dropped rows it stands for. */
int64
dropped_rows_take(DroppedRows *dropped, const ReorderBufferChange *change)
{
	TxnNotes *notes = dropped->txns->members > 0 ? find_notes(dropped, change->txn) : NULL;
	int64 count = 0;

	if (notes == NULL)
		return 0;

	/* Those of TOAST tables never get here. */
	while (notes->replayed < notes->count && notes->witnesses[notes->replayed].lsn < change->lsn)
		notes->replayed++;
	if (notes->replayed < notes->count && notes->witnesses[notes->replayed].lsn == change->lsn)
		count = notes->witnesses[notes->replayed++].dropped;
	if (notes->replayed == notes->count)
		forget(dropped, notes);
	return count;
}

/* Has a transaction or subtransaction queued nothing but witnesses? */
static inline bool
has_only_witnesses(DroppedRows *dropped, const ReorderBufferTXN *txn)
{
	const TxnNotes *notes = find_notes(dropped, txn);

	return txn->nentries == (notes != NULL ? notes->queued : 0);
}

/* Is that so of a transaction and of all its subtransactions that have not aborted? */
bool
dropped_rows_leave_nothing(DroppedRows *dropped, const ReorderBufferTXN *txn)
{
	dlist_iter iter;

	dlist_foreach (iter, unconstify(dlist_head *, &txn->subtxns))
		if (!has_only_witnesses(dropped, dlist_container(ReorderBufferTXN, node, iter.cur)))
			return false;
	return has_only_witnesses(dropped, txn);
}

/* Counts the rows of one transaction or subtransaction as filtered, and forgets them. */
static inline void
count_filtered(DroppedRows *dropped, const ReorderBufferTXN *txn, StreamStats *stats)
{
	TxnNotes *notes = find_notes(dropped, txn);

	if (notes == NULL)
		return;
	for (int i = 0; i < notes->count; i++)
	{
		const Witness *witness = &notes->witnesses[i];
		Screen *screen = witness->screen;

		if (screen->counted_as != NULL)
			stats_counts(stats, &screen->stats, screen->counted_as)->filtered +=
				witness->queued + witness->dropped;
	}
	forget(dropped, notes);
}

/* Does so for all of a transaction that will not be replayed, and that lies within the epoch. */
void
dropped_rows_count(DroppedRows *dropped, const ReorderBufferTXN *txn, StreamStats *stats)
{
	dlist_iter iter;

	dlist_foreach (iter, unconstify(dlist_head *, &txn->subtxns))
		count_filtered(dropped, dlist_container(ReorderBufferTXN, node, iter.cur), stats);
	count_filtered(dropped, txn, stats);
}

/*
 * resync_spool.c
 *		Keeps a resync's chunks on disk until its last one has come.
 *
 * A subscriber that applies transactions before they commit would take the
 * truncate's lock, and deadlock with the writers that commit during the copy.
 * By the last chunk those have all been sent.
 */
#include "postgres.h"

#include "storage/buffile.h"
#include "utils/memutils.h"

#include "resync/resync_spool.h"

/* One resync, whose chunks all come from one transaction or subtransaction. */
typedef struct SpoolFile
{
	TransactionId xid;
	TransactionId top_xid;
	BufFile *file;
	bool being_read;
} SpoolFile;

struct ResyncSpool
{
	MemoryContext context;
	MemoryContextCallback on_reset;
	List *files;
};

/*
 * A memory context callback that closes the files.  They outlive the
 * transactions that decoding runs in, so no abort does.
 */
static void
close_files(void *arg)
{
	ResyncSpool *spool = arg;
	ListCell *cell;

	foreach (cell, spool->files)
		BufFileClose(((SpoolFile *) lfirst(cell))->file);
}

/* Creates a spool that lasts as long as the current memory context. */
ResyncSpool *
resync_spool_create(void)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext,
												  "filterdecode resync spool",
												  ALLOCSET_SMALL_SIZES);
	ResyncSpool *spool = MemoryContextAllocZero(context, sizeof(ResyncSpool));

	spool->context = context;
	spool->on_reset = (MemoryContextCallback){.func = close_files, .arg = spool};
	MemoryContextRegisterResetCallback(context, &spool->on_reset);
	return spool;
}

/* Returns a transaction's or subtransaction's file, which is created if need be. */
static SpoolFile *
file_of(ResyncSpool *spool, const ReorderBufferTXN *txn)
{
	MemoryContext previous;
	ListCell *cell;
	SpoolFile *spooled;

	foreach (cell, spool->files)
		if (((SpoolFile *) lfirst(cell))->xid == txn->xid)
			return lfirst(cell);

	previous = MemoryContextSwitchTo(spool->context);
	spooled = palloc(sizeof(SpoolFile));
	*spooled =
		(SpoolFile){txn->xid, txn->toptxn ? txn->toptxn->xid : txn->xid, BufFileCreateTemp(true)};
	spool->files = lappend(spool->files, spooled);
	MemoryContextSwitchTo(previous);
	return spooled;
}

/* Appends a chunk to its transaction's file. */
void
resync_spool_put(ResyncSpool *spool, const ReorderBufferTXN *txn, const ResyncChunk *chunk)
{
	SpoolFile *spooled = file_of(spool, txn);
	BufFile *file = spooled->file;

	Assert(!spooled->being_read);
	BufFileWrite(file, unconstify(ResyncChunk *, chunk), sizeof(ResyncChunk));
	BufFileWrite(file, chunk->payload, chunk->size);
}

/* Raises the error for a failed seek or a short read. */
static void
report_unreadable(void)
{
	ereport(ERROR, errcode_for_file_access(), errmsg("could not read a resync's temporary file"));
}

/* Reads a transaction's next chunk.  After the last it discards the file and returns false. */
bool
resync_spool_take(ResyncSpool *spool, const ReorderBufferTXN *txn, ResyncChunk *chunk)
{
	SpoolFile *spooled = file_of(spool, txn);
	size_t size;

	if (!spooled->being_read && BufFileSeek(spooled->file, 0, 0, SEEK_SET) != 0)
		report_unreadable();
	spooled->being_read = true;

	size = BufFileRead(spooled->file, chunk, sizeof(ResyncChunk));
	if (size == 0)
	{
		resync_spool_discard(spool, txn);
		return false;
	}
	if (size != sizeof(ResyncChunk))
		report_unreadable();
	chunk->payload = palloc(chunk->size);
	if (BufFileRead(spooled->file, chunk->payload, chunk->size) != chunk->size)
		report_unreadable();
	return true;
}

/* Discards the files of a transaction or subtransaction that has ended. */
void
resync_spool_discard(ResyncSpool *spool, const ReorderBufferTXN *txn)
{
	ListCell *cell;

	foreach (cell, spool->files)
	{
		SpoolFile *spooled = lfirst(cell);

		if (spooled->xid != txn->xid && spooled->top_xid != txn->xid)
			continue;
		spool->files = foreach_delete_current(spool->files, cell);
		BufFileClose(spooled->file);
		pfree(spooled);
	}
}

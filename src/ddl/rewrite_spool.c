/*
 * rewrite_spool.c
 *		Keeps the rows of table rewrites on disk until their statement has ended.
 *
 * The rows come in the middle of ALTER TABLE, but only after it can we tell what
 * the table has become, and whether a later rewrite supersedes them.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "storage/buffile.h"
#include "utils/guc.h"

#include "base/try_catch.h"
#include "ddl/rewrite_spool.h"

struct RewriteSpool
{
	BufFile *file; /* the end of the decoding transaction closes it, if we do not */
	const Rewrite *latest;
	int64 size; /* in bytes */
};

/* The argument and result of flatten_row(). */
typedef struct Flattening
{
	HeapTuple row;
	TupleDesc desc;
} Flattening;

/* Creates an empty spool in the current memory context. */
RewriteSpool *
rewrite_spool_create(void)
{
	RewriteSpool *spool = palloc0(sizeof(RewriteSpool));

	spool->file = BufFileCreateTemp(false);
	return spool;
}

/* Replaces a row's pointers to reassembled TOAST values by the values, for try_catch(). */
static void
flatten_row(void *arg)
{
	Flattening *flattening = arg;

	flattening->row = toast_flatten_tuple(flattening->row, flattening->desc);
}

/*
 * Is there room for a row?  To exceed temp_file_limit is an error, which would stop
 * the slot at this transaction.  Half of it is left for the result of an SQL call.
 */
static bool
has_room(const RewriteSpool *spool, HeapTuple row)
{
	return temp_file_limit < 0 || spool->size + row->t_len <= temp_file_limit * INT64CONST(512);
}

/*
 * Appends a row to a rewrite that is being spooled.  That ends if the row does not
 * fit, or if another rewrite has come between, since its rows must be adjacent.
 */
void
rewrite_spool_put(RewriteSpool *spool, Rewrite *rewrite, HeapTuple row, TupleDesc desc)
{
	Flattening flat = {row, desc};

	Assert(rewrite->spooled);
	if ((rewrite->nrows > 0 && spool->latest != rewrite) ||
		(HeapTupleHasExternal(row) && try_catch(flatten_row, &flat, CATCH_SERVER_ERRORS) != NULL) ||
		!has_room(spool, flat.row))
	{
		rewrite->spooled = false;
		return;
	}

	if (rewrite->nrows++ == 0)
		BufFileTell(spool->file, &rewrite->segment, &rewrite->offset);
	spool->latest = rewrite;
	spool->size += sizeof(flat.row->t_len) + flat.row->t_len;
	BufFileWrite(spool->file, &flat.row->t_len, sizeof(flat.row->t_len));
	BufFileWrite(spool->file, flat.row->t_data, flat.row->t_len);
}

/* Raises the error for a failed seek or a short read. */
static void
report_unreadable(void)
{
	ereport(ERROR,
			errcode_for_file_access(),
			errmsg("could not read the temporary file of a table rewrite"));
}

/* Goes to a rewrite's first row.  No more rows may be put. */
void
rewrite_spool_seek(RewriteSpool *spool, const Rewrite *rewrite)
{
	Assert(rewrite->spooled);
	if (BufFileSeek(spool->file, rewrite->segment, rewrite->offset, SEEK_SET) != 0)
		report_unreadable();
}

/* Reads the next row into the current memory context. */
HeapTuple
rewrite_spool_take(RewriteSpool *spool)
{
	HeapTuple row = palloc0(sizeof(HeapTupleData));

	if (BufFileRead(spool->file, &row->t_len, sizeof(row->t_len)) != sizeof(row->t_len))
		report_unreadable();
	row->t_data = palloc(row->t_len);
	if (BufFileRead(spool->file, row->t_data, row->t_len) != row->t_len)
		report_unreadable();

	/* A row that was put together is marked as a value of the transient heap's type, now gone. */
	ItemPointerSetInvalid(&row->t_data->t_ctid);
	return row;
}

/* Removes the spool's file. */
void
rewrite_spool_close(RewriteSpool *spool)
{
	BufFileClose(spool->file);
}

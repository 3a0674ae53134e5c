/*
 * rewrite_spool.h
 *		Keeps the rows of table rewrites on disk until their statement has ended.
 */
#ifndef FILTERDECODE_REWRITE_SPOOL_H
#define FILTERDECODE_REWRITE_SPOOL_H

#include "access/htup.h"
#include "access/tupdesc.h"

/* The rows that ALTER TABLE has written into a table's new heap. */
typedef struct Rewrite
{
	Oid heap;
	bool spooled; /* all of them are in the spool */
	int64 nrows; /* that are there */
	int segment; /* where they start */
	off_t offset;
} Rewrite;

typedef struct RewriteSpool RewriteSpool;

extern RewriteSpool *rewrite_spool_create(void);
extern void rewrite_spool_put(RewriteSpool *spool, Rewrite *rewrite, HeapTuple row, TupleDesc desc);
extern void rewrite_spool_seek(RewriteSpool *spool, const Rewrite *rewrite);
extern HeapTuple rewrite_spool_take(RewriteSpool *spool);
extern void rewrite_spool_close(RewriteSpool *spool);

#endif

/*
 * resync_scan.h
 *		Copies a leaf's rows, or how they changed, into the resync heap.
 */
#ifndef FILTERDECODE_RESYNC_SCAN_H
#define FILTERDECODE_RESYNC_SCAN_H

#include "utils/snapshot.h"

#include "resync/resync_feed.h"
#include "resync/resync_wal.h"

/* A table that stores rows.  It is open only during a scan, as its lock is not held throughout. */
typedef struct ResyncLeaf
{
	Oid relid;
	Oid top; /* the highest requested table that it belongs to */
	ResyncFeed *feed; /* chooses its rows; NULL if all are copied */
} ResyncLeaf;

extern int64 resync_scan_all(ResyncHeap *heap, List *leaves, Snapshot snapshot);
extern int64 resync_scan_difference(ResyncHeap *heap, const ResyncLeaf *leaf, Snapshot before,
									Snapshot after);

#endif

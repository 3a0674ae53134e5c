/*
 * resync_scan.h
 *		Reads a leaf's rows, or how they changed, into the carrier.
 */
#ifndef FILTERDECODE_RESYNC_SCAN_H
#define FILTERDECODE_RESYNC_SCAN_H

#include "utils/snapshot.h"

#include "resync/resync_wal.h"

typedef struct ResyncLeaf
{
	Relation relation;
	Oid top; /* the highest requested table that it belongs to */
} ResyncLeaf;

/* Both return by how many rows the copy grows. */
extern int64 resync_scan_all(ResyncHeap *heap, List *leaves, Snapshot snapshot);
extern int64 resync_scan_difference(ResyncHeap *heap, const ResyncLeaf *leaf, Snapshot before,
									Snapshot after);

#endif

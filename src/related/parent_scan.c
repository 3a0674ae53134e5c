/*
 * parent_scan.c
 *		Fills the maps with the rows that a snapshot sees.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/subtrans.h"
#include "access/tableam.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/sorted_oids.h"
#include "related/parent_scan.h"

#define ROWS_PER_PAUSE 4096

/* Does the scan count a transaction's changes? */
static bool
counts(const ParentScan *scan, TransactionId xid)
{
	if (XidInMVCCSnapshot(xid, scan->snapshot) &&
		!sorted_oids_contain(scan->also_committed, SubTransGetTopmostTransaction(xid)))
		return false;
	return TransactionIdDidCommit(xid);
}

/*
 * Tests a row's visibility where the snapshot alone will not do.  The server's test,
 * given a snapshot with those commits, would set hint bits that show them to others.
 */
static bool
is_visible(const ParentScan *scan, TupleTableSlot *row)
{
	BufferHeapTupleTableSlot *slot = (BufferHeapTupleTableSlot *) row;
	HeapTupleHeader header = slot->base.tuple->t_data;
	TransactionId inserter = InvalidTransactionId;
	TransactionId deleter = InvalidTransactionId;

	LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
	if (!HeapTupleHeaderXminInvalid(header))
		inserter = HeapTupleHeaderGetXmin(header);
	if (!(header->t_infomask & HEAP_XMAX_INVALID) && !HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask))
		deleter = HeapTupleHeaderGetUpdateXid(header);
	LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
	return counts(scan, inserter) && !counts(scan, deleter);
}

/* Puts a row in each of the maps that its leaf fills. */
static void
load_row(const RelatedLeaf *leaf, TupleTableSlot *row)
{
	ListCell *cell;

	foreach (cell, leaf->as_parent)
	{
		const ParentLeaf *parent = lfirst(cell);
		NodeId id = parent_leaf_node(parent, row);

		if (id != NO_NODE)
			parent_map_load(parent->map, id, NODE_LIVE, parent_leaf_parent(parent, row));
	}
}

/* Scans one leaf.  Returns false if the scan is given up. */
static bool
scan_leaf(MapSet *set, const ParentScan *scan, const RelatedLeaf *leaf)
{
	Relation relation = table_open(leaf->relid, NoLock);
	TupleTableSlot *row = table_slot_create(relation, NULL);
	bool is_plain = scan->also_committed == NIL;
	TableScanDesc rows =
		table_beginscan(relation, is_plain ? scan->snapshot : SnapshotAny, 0, NULL);
	uint64 count = 0;
	bool goes_on = true;

	while (goes_on && table_scan_getnextslot(rows, ForwardScanDirection, row))
	{
		MemoryContext previous = MemoryContextSwitchTo(set->row_context);

		if (is_plain || is_visible(scan, row))
			load_row(leaf, row);
		if (++count % ROWS_PER_PAUSE == 0 && scan->pause != NULL)
			goes_on = scan->pause(scan->pause_arg);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(set->row_context);
	}
	table_endscan(rows);
	ExecDropSingleTupleTableSlot(row);
	table_close(relation, NoLock);
	return goes_on;
}

/* Scans all parents, which must be locked.  Returns false if the scan is given up. */
bool
parent_scan_all(MapSet *set, const ParentScan *scan)
{
	bool goes_on = true;

	/* Detoasting needs an active snapshot. */
	PushActiveSnapshot(scan->snapshot);
	for (int i = 0; goes_on && i < list_length(set->parents); i++)
		goes_on = scan_leaf(set, scan, list_nth(set->parents, i));
	PopActiveSnapshot();
	return goes_on;
}

/*
 * resync.c
 *		filterdecode.resync(): sends tables afresh through a running slot.
 *
 * The consumer gets the rows when we commit, after everything that committed
 * before us, so they must be the tables' content at that moment.  The bulk is
 * copied under a snapshot, while writers go on.  Then writers are stopped, and
 * only the difference to a new snapshot is added.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "lookup/rel_lookup.h"
#include "resync/resync_checks.h"
#include "resync/resync_commit.h"
#include "resync/resync_lock.h"
#include "resync/resync_scan.h"

COMPAT_SQL_FUNCTION(filterdecode_resync);

/* In bytes: little enough to be copied while the writers wait. */
#define SMALL_DIFFERENCE (256 * 1024)

typedef struct Resync
{
	List *relids; /* the requested tables, each before its descendants */
	List *leaves; /* of ResyncLeaf */
	ResyncHeap *heap;
	Snapshot snapshot; /* what the chunks so far add up to */
	int64 rows;
} Resync;

/* Raises the error for a missing or null argument. */
static void
refuse_arguments(void)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a resync needs a slot and at least one table, none of them null"),
			errhint("Call it as filterdecode.resync('slot', 'table', ...)."));
}

/* Checks the tables that the caller named, and returns them in order of OID. */
static List *
requested_tables(ArrayType *array)
{
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	List *relids = NIL;
	Datum element;
	bool isnull;

	while (array_iterate(elements, &element, &isnull))
	{
		if (isnull)
			refuse_arguments();
		resync_check_table(DatumGetObjectId(element));
		relids = lappend_oid(relids, DatumGetObjectId(element));
	}
	if (relids == NIL)
		refuse_arguments();
	list_sort(relids, list_oid_cmp);
	return relids;
}

/* Is the table a partition, at any depth, of one that was requested? */
static bool
has_requested_ancestor(List *requested, Oid relid)
{
	ListCell *cell;

	foreach (cell, rel_ancestors(relid))
		if (list_member_oid(requested, lfirst_oid(cell)))
			return true;
	return false;
}

/* Returns the requested tables and their descendants, each after its parent.  Takes no lock. */
static List *
with_descendants(List *requested)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, requested)
		relids =
			list_concat_unique_oid(relids, find_all_inheritors(lfirst_oid(cell), NoLock, NULL));
	return relids;
}

/* Locks the tables and their descendants, which can change until all are locked. */
static void
lock_tables(List *requested)
{
	for (;;)
	{
		List *relids = with_descendants(requested);

		resync_lock_out_ddl(relids);
		if (equal(relids, with_descendants(requested)))
			return;
		resync_unlock_ddl(relids);
	}
}

/* Adds a locked table to the resync, as "top" or one of its descendants. */
static void
add_table(Resync *resync, Oid relid, Oid top)
{
	ResyncLeaf *leaf;

	if (list_member_oid(resync->relids, relid) || get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
		return;
	resync->relids = lappend_oid(resync->relids, relid);
	if (get_rel_relkind(relid) != RELKIND_RELATION)
		return;

	resync_check_leaf(relid);
	leaf = palloc(sizeof(ResyncLeaf));
	*leaf = (ResyncLeaf){relid, top};
	resync->leaves = lappend(resync->leaves, leaf);
}

/* Locks the requested tables, and adds them to the resync with their descendants. */
static void
add_tables(Resync *resync, List *requested)
{
	ListCell *cell;

	lock_tables(requested);
	foreach (cell, requested)
	{
		Oid top = lfirst_oid(cell);
		ListCell *member;

		resync_check_table(top); /* it may have changed while we waited */
		if (has_requested_ancestor(requested, top))
			continue;
		foreach (member, find_all_inheritors(top, NoLock, NULL))
			add_table(resync, lfirst_oid(member), top);
	}
}

/* Writes the list of tables, and then all their rows as of one snapshot. */
static void
copy_tables(Resync *resync)
{
	resync->snapshot = RegisterSnapshot(GetLatestSnapshot());
	resync_heap_put_tables(resync->heap, resync->relids);
	resync->rows = resync_scan_all(resync->heap, resync->leaves, resync->snapshot);
}

/* Writes what has changed since the last snapshot, and returns its size in bytes. */
static uint64
catch_up(Resync *resync)
{
	Snapshot before = resync->snapshot;
	uint64 start = resync_heap_bytes(resync->heap);
	ListCell *cell;

	Assert(before != NULL);
	resync->snapshot = RegisterSnapshot(GetLatestSnapshot());
	foreach (cell, resync->leaves)
		resync->rows +=
			resync_scan_difference(resync->heap, lfirst(cell), before, resync->snapshot);
	UnregisterSnapshot(before);
	return resync_heap_bytes(resync->heap) - start;
}

/*
 * Catches up until little is left.  Each round has less to do than the last,
 * unless the writers are faster than we are.
 */
static void
catch_up_until_close(Resync *resync)
{
	uint64 difference = PG_UINT64_MAX;
	uint64 previous;

	do
	{
		previous = difference;
		difference = catch_up(resync);
	} while (difference > SMALL_DIFFERENCE && difference < previous / 2);
}

/* Catches up and stops the writers, so that what remains to be done under the lock is little. */
static void
stop_writers(Resync *resync, long copy_ms)
{
	WriterLockout *lockout = resync_lockout_create(resync->relids, copy_ms);

	do
	{
		resync_lockout_wait(lockout);
		catch_up_until_close(resync);

		/* Writers wait until our commit is done, so it must not have the copy to flush. */
		resync_heap_flush(resync->heap);
		XLogFlush(XactLastRecEnd);
	} while (!resync_lockout_attempt(lockout));
}

/* resync(slot name, VARIADIC tables regclass[]) returns the number of rows read. */
Datum
filterdecode_resync(PG_FUNCTION_ARGS)
{
	bool has_other_writes = resync_transaction_has_other_writes();
	Resync resync = {0};
	const char *slot;
	TimestampTz start;

	resync_check_session();
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		refuse_arguments();
	slot = NameStr(*PG_GETARG_NAME(0));
	resync_check_slot(slot);
	add_tables(&resync, requested_tables(PG_GETARG_ARRAYTYPE_P(1)));

	start = GetCurrentTimestamp();
	resync.heap = resync_heap_create(slot, get_func_namespace(fcinfo->flinfo->fn_oid));
	copy_tables(&resync);
	stop_writers(&resync, TimestampDifferenceMilliseconds(start, GetCurrentTimestamp()));
	(void) catch_up(&resync);
	resync_heap_finish(resync.heap);

	UnregisterSnapshot(resync.snapshot);
	resync_commit_locally(has_other_writes);
	PG_RETURN_INT64(resync.rows);
}

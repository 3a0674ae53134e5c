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

#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "lookup/rel_lookup.h"
#include "resync/resync_checks.h"
#include "resync/resync_lock.h"
#include "resync/resync_scan.h"

COMPAT_SQL_FUNCTION(filterdecode_resync);

/* In bytes. */
#define SMALL_DIFFERENCE (256 * 1024)

typedef struct Resync
{
	List *relids; /* the requested tables, each before its descendants */
	List *leaves; /* of ResyncLeaf */
	ResyncHeap *heap;
	Snapshot snapshot; /* what the parcels so far add up to */
	int64 rows;
} Resync;

static void
refuse_arguments(void)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a resync needs a slot and at least one table, none of them null"),
			errhint("Call it as filterdecode.resync('slot', 'table', ...)."));
}

/* In order of OID, so that two resyncs take their locks in the same order. */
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

static bool
has_requested_ancestor(List *requested, Oid relid)
{
	ListCell *cell;

	foreach (cell, rel_ancestors(relid))
		if (list_member_oid(requested, lfirst_oid(cell)))
			return true;
	return false;
}

static void
add_table(Resync *resync, Oid relid, Oid top)
{
	ResyncLeaf *leaf;

	if (list_member_oid(resync->relids, relid) || get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
		return;
	resync->relids = lappend_oid(resync->relids, relid);
	if (get_rel_relkind(relid) != RELKIND_RELATION)
		return;

	leaf = palloc(sizeof(ResyncLeaf));
	leaf->relation = table_open(relid, NoLock);
	leaf->top = top;
	resync_check_leaf(leaf->relation);
	resync->leaves = lappend(resync->leaves, leaf);
}

/* This lock lets writers go on, but keeps out ATTACH, DETACH and other DDL. */
static void
open_tables(Resync *resync, List *requested)
{
	ListCell *cell;

	foreach (cell, requested)
	{
		Oid top = lfirst_oid(cell);
		ListCell *member;

		LockRelationOid(top, ShareUpdateExclusiveLock);
		resync_check_table(top); /* it may have changed while we waited */
		if (has_requested_ancestor(requested, top))
			continue;
		foreach (member, find_all_inheritors(top, ShareUpdateExclusiveLock, NULL))
			add_table(resync, lfirst_oid(member), top);
	}
}

static void
copy_tables(Resync *resync)
{
	resync->snapshot = RegisterSnapshot(GetLatestSnapshot());
	resync_heap_put_tables(resync->heap, resync->relids);
	resync->rows = resync_scan_all(resync->heap, resync->leaves, resync->snapshot);
}

/* Sends what has changed since the last snapshot, and returns its size. */
static uint64
catch_up(Resync *resync)
{
	Snapshot before = resync->snapshot;
	uint64 start = resync_heap_bytes(resync->heap);
	ListCell *cell;

	resync->snapshot = RegisterSnapshot(GetLatestSnapshot());
	foreach (cell, resync->leaves)
		resync->rows +=
			resync_scan_difference(resync->heap, lfirst(cell), before, resync->snapshot);
	UnregisterSnapshot(before);
	return resync_heap_bytes(resync->heap) - start;
}

/* Each round has less to do than the last, unless writers are faster than we are. */
static void
close_in(Resync *resync)
{
	uint64 difference = PG_UINT64_MAX;
	uint64 previous;

	do
	{
		previous = difference;
		difference = catch_up(resync);
	} while (difference > SMALL_DIFFERENCE && difference < previous / 2);
}

/*
 * Our locks last until the commit is done, so it must not have the copy to
 * flush, nor wait for a synchronous standby, which may be the consumer.
 */
static void
make_commit_quick(Resync *resync)
{
	resync_heap_flush(resync->heap);
	XLogFlush(XactLastRecEnd);
	if (synchronous_commit > SYNCHRONOUS_COMMIT_LOCAL_FLUSH)
		(void) set_config_option("synchronous_commit",
								 "local",
								 PGC_USERSET,
								 PGC_S_SESSION,
								 GUC_ACTION_LOCAL,
								 true,
								 0,
								 false);
}

Datum
filterdecode_resync(PG_FUNCTION_ARGS)
{
	Resync resync = {0};
	const char *slot;
	int attempt = 0;
	ListCell *cell;

	resync_check_session();
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		refuse_arguments();
	slot = NameStr(*PG_GETARG_NAME(0));
	resync_check_slot(slot);
	open_tables(&resync, requested_tables(PG_GETARG_ARRAYTYPE_P(1)));

	resync.heap = resync_heap_create(slot, get_func_namespace(fcinfo->flinfo->fn_oid));
	copy_tables(&resync);
	do
	{
		close_in(&resync);
		make_commit_quick(&resync);
	} while (!resync_try_to_stop_writers(resync.relids, attempt++));
	catch_up(&resync);
	resync_heap_finish(resync.heap);

	UnregisterSnapshot(resync.snapshot);
	foreach (cell, resync.leaves)
		table_close(((ResyncLeaf *) lfirst(cell))->relation, NoLock);
	PG_RETURN_INT64(resync.rows);
}

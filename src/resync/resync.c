/*
 * resync.c
 *		filterdecode.resync() and resync_route(): send tables afresh through a running slot.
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
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "lookup/rel_lookup.h"
#include "resync/resync_checks.h"
#include "resync/resync_commit.h"
#include "resync/resync_lock.h"
#include "resync/resync_scan.h"

/* In bytes: little enough to be copied while the writers wait. */
#define SMALL_DIFFERENCE (256 * 1024)

typedef struct Resync
{
	const char *slot;
	bool has_other_writes; /* in the transaction, before this */
	ResyncFeed *feed; /* NULL if the slot has none */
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
	ereport(
		ERROR,
		errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("a resync needs a slot and at least one table, none of them null"),
		errhint(
			"Call it as filterdecode.resync('slot', 'table', ...). Only a slot that has a feed needs no tables."));
}

/* OIDs of the tables that the caller named. */
static List *
named_tables(ArrayType *array)
{
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	List *relids = NIL;
	Datum element;
	bool isnull;

	while (array_iterate(elements, &element, &isnull))
	{
		if (isnull)
			refuse_arguments();
		relids = lappend_oid(relids, DatumGetObjectId(element));
	}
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
	*leaf = (ResyncLeaf){relid, top, resync->feed};
	resync->leaves = lappend(resync->leaves, leaf);
}

/* Locks the requested tables, and adds them to the resync with their descendants. */
static void
add_tables(Resync *resync, List *requested)
{
	ListCell *cell;

	foreach (cell, requested)
		resync_check_table(lfirst_oid(cell));
	list_sort(requested, list_oid_cmp);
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
	ListCell *cell;

	if (resync->feed != NULL)
		resync_feed_reload(resync->feed);
	resync_heap_put_tables(resync->heap,
						   resync->relids,
						   resync->feed ? resync_feed_routes(resync->feed, resync->relids) : NIL);
	foreach (cell, resync->leaves)
		if (resync->feed &&
			!resync_feed_streams(resync->feed, ((ResyncLeaf *) lfirst(cell))->relid))
			resync->leaves = foreach_delete_current(resync->leaves, cell);

	resync->snapshot = RegisterSnapshot(GetLatestSnapshot());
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

/* Checks the session and the slot, which is a function's first argument, and reads its feed. */
static Resync
begin_resync(FunctionCallInfo fcinfo)
{
	Resync resync = {.has_other_writes = resync_transaction_has_other_writes()};

	resync_check_session();
	if (PG_ARGISNULL(0))
		refuse_arguments();
	resync.slot = NameStr(*PG_GETARG_NAME(0));
	resync_check_slot(resync.slot);
	resync.feed = resync_feed_open(resync.slot);
	return resync;
}

/* Sends some tables, through a heap in the extension's schema.  Returns the number of rows. */
static int64
run_resync(Resync *resync, List *requested, Oid namespace)
{
	TimestampTz start;

	if (requested == NIL)
		return 0;
	add_tables(resync, requested);
	if (resync->feed == NULL || resync_feed_suits_subscribers(resync->feed))
		resync_check_foreign_keys(resync->relids);

	start = GetCurrentTimestamp();
	resync->heap = resync_heap_create(resync->slot, namespace);
	copy_tables(resync);
	stop_writers(resync, TimestampDifferenceMilliseconds(start, GetCurrentTimestamp()));
	(void) catch_up(resync);
	resync_heap_finish(resync->heap);

	UnregisterSnapshot(resync->snapshot);
	resync_commit_locally(resync->has_other_writes);
	return resync->rows;
}

COMPAT_SQL_FUNCTION(filterdecode_resync);

/* filterdecode.resync(slot name, VARIADIC tables regclass[]) */
Datum
filterdecode_resync(PG_FUNCTION_ARGS)
{
	Resync resync = begin_resync(fcinfo);
	List *requested = PG_ARGISNULL(1) ? NIL : named_tables(PG_GETARG_ARRAYTYPE_P(1));

	if (PG_ARGISNULL(1) || (requested == NIL && resync.feed == NULL))
		refuse_arguments();
	if (requested == NIL)
		requested = resync_feed_tables(resync.feed);
	PG_RETURN_INT64(run_resync(&resync, requested, get_func_namespace(fcinfo->flinfo->fn_oid)));
}

COMPAT_SQL_FUNCTION(filterdecode_resync_route);

/* filterdecode.resync_route(slot name, route text) */
Datum
filterdecode_resync_route(PG_FUNCTION_ARGS)
{
	Resync resync = begin_resync(fcinfo);

	if (resync.feed == NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("replication slot \"%s\" has no feed", resync.slot),
				errdetail("Only a feed says what a row's route is before the slot is read."),
				errhint(
					"Store the rules with filterdecode.set_feed(), or use filterdecode.resync()."));
	resync_feed_choose_route(resync.feed,
							 PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1)));
	PG_RETURN_INT64(run_resync(&resync,
							   resync_feed_tables(resync.feed),
							   get_func_namespace(fcinfo->flinfo->fn_oid)));
}

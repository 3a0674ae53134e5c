/*
 * time_travel.c
 *		Shows the catalogs as they were earlier in the transaction being decoded.
 *
 * A historic snapshot sees its own transaction's commands up to its curcid, so
 * one with a lower curcid sees the catalogs before some DDL.  Unlike the snapshot
 * at BEGIN, it also sees what others have committed since, which is not ours to report.
 *
 * The server's caches must follow each move.  The stream's own plans need not,
 * as they are not used until we are back.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/snapmgr.h"

#include "ddl/time_travel.h"
#include "lookup/invalidation.h"

/* To execute more invalidations than this at each move would take quadratic time. */
#define MAX_REPLAYED_INVALIDATIONS 1000

/* The snapshot that the catalogs are read with. */
Snapshot
time_travel_present(void)
{
	Assert(HistoricSnapshotActive());
	return GetCatalogSnapshot(RelationRelationId);
}

/* A copy of that with another curcid.  It is valid until the next change. */
SnapshotData
time_travel_at_command(CommandId command)
{
	SnapshotData snapshot = *time_travel_present();

	snapshot.curcid = command;

	/* As the reorder buffer marks its own, so that the server neither copies nor frees it. */
	snapshot.copied = true;
	snapshot.active_count = 1;
	snapshot.regd_count = 0;
	return snapshot;
}

/* Where in the WAL a transaction made the catalog changes that a range of curcids first see. */
LsnRange
time_travel_locate(const ReorderBufferTXN *txn, CommandId first, CommandId last)
{
	LsnRange range = {0};
	dlist_iter iter;

	dlist_reverse_foreach (iter, unconstify(dlist_head *, &txn->tuplecids))
	{
		const ReorderBufferChange *change = dlist_container(ReorderBufferChange, node, iter.cur);
		CommandId cmax = change->data.tuplecid.cmax;
		CommandId seen_at = (cmax != InvalidCommandId ? cmax : change->data.tuplecid.cmin) + 1;

		if (seen_at < first)
			break;
		if (seen_at <= last)
			range = (LsnRange){change->lsn, Max(range.last, change->lsn)};
	}
	return range;
}

/* Do two snapshots of one stream see the same commits of other transactions? */
bool
time_travel_same_commits(const SnapshotData *a, const SnapshotData *b)
{
	return a->xcnt == b->xcnt && a->xmax == b->xmax && a->xmin == b->xmin;
}

/* Notes where we are, to come back to. */
void
time_travel_begin(TimeTravel *travel, const ReorderBufferTXN *txn)
{
	*travel = (TimeTravel){.txn = txn, .home = time_travel_present()};
}

/* Makes the catalogs, and the server's caches, show what a snapshot sees. */
void
time_travel_to(TimeTravel *travel, const SnapshotData *destination)
{
	const ReorderBufferTXN *txn = travel->txn;
	const SnapshotData *origin = travel->is_away ? &travel->away : travel->home;
	bool same_commits = time_travel_same_commits(origin, destination);
	HTAB *tuple_cids = HistoricSnapshotGetTupleCids();

	if (same_commits && origin->curcid == destination->curcid)
		return;

	travel->is_away = !time_travel_same_commits(travel->home, destination) ||
					  travel->home->curcid != destination->curcid;
	if (travel->is_away)
		travel->away = *destination;
	TeardownHistoricSnapshot(false);
	SetupHistoricSnapshot(travel->is_away ? &travel->away : travel->home, tuple_cids);

	if (same_commits && txn->ninvalidations <= MAX_REPLAYED_INVALIDATIONS)
		inval_execute_muted(txn->invalidations, txn->ninvalidations);
	else
		inval_execute_muted(NULL, 0);
}

/* Comes back. */
void
time_travel_end(TimeTravel *travel)
{
	time_travel_to(travel, travel->home);
}

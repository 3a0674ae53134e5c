/*
 * catalog_snapshot.c
 *		Reads the present catalogs as of one moment.
 *
 * The server takes a new snapshot for each catalog scan, and counts on locks to
 * keep what it reads consistent.  We take no locks, so DDL that commits between
 * two scans could show us a view without its rule, or a rule with more columns
 * than its table.  Decoding is safe from that because its snapshot is fixed, and
 * this fixes one in the same way for the checks at a stream's start.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "utils/inval.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "lookup/catalog_snapshot.h"

/*
 * Runs the function with all catalog access under one snapshot.  The caches are
 * empty afterwards, so they hold nothing from what is by then the past.
 */
void
catalog_snapshot_run(TryFunction function, void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	Snapshot snapshot;

	Assert(!HistoricSnapshotActive());
	InvalidateCatalogSnapshot();
	snapshot = RegisterSnapshot(GetCatalogSnapshot(RelationRelationId));

	/* After an error, the caches can be emptied only once an abort has released them. */
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	SetupHistoricSnapshot(snapshot, NULL);
	PG_TRY();
	{
		InvalidateSystemCaches();
		function(arg);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		TeardownHistoricSnapshot(true);
		RollbackAndReleaseCurrentSubTransaction();
		CurrentResourceOwner = owner;
		InvalidateSystemCaches();
		ReThrowError(error);
	}
	PG_END_TRY();
	TeardownHistoricSnapshot(false);
	ReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	UnregisterSnapshot(snapshot);
	InvalidateSystemCaches();
}

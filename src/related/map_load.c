/*
 * map_load.c
 *		Fills the maps as of a change in the stream.
 *
 * Nothing of them is stored, so crashes, standbys and advanced slots need no care.
 * The parents are scanned as they are now, and then rewound through the slot's WAL.
 * That is possible if each of their leaves still has the same file and columns.
 *
 * This is the one place where decoding locks a user's table.  It never queues for
 * the locks, and starts again if a migration comes to wait for them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlogrecovery.h"
#include "miscadmin.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/standby.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "base/hash_table.h"
#include "related/catalog_facts.h"
#include "related/map_load.h"
#include "related/parent_scan.h"
#include "related/present_snapshot.h"
#include "related/wal_rewind.h"

#define LOCK_RETRY_MS 10
#define WAITER_CHECK_MS 50

/* The catalog rows that make an index a leaf's replica identity. */
typedef struct IdentityVersion
{
	Oid index; /* InvalidOid if none is */
	TransactionId index_xmin;
	TransactionId table_xmin; /* only where a change of that would matter */
} IdentityVersion;

/* What must be the same of a leaf in the past and in the present. */
typedef struct LeafStorage
{
	CompatFile file;
	List *types; /* of the columns that are read */
	IdentityVersion identity;
} LeafStorage;

/* The state of map_load(). */
typedef struct Loader
{
	MapSet *set;
	LogicalDecodingContext *ctx;
	XLogRecPtr change;
	List *past; /* a LeafStorage for each parent */
	int nlocked;
	TimestampTz looked_at; /* for waiters */
	LoadResult result;
} Loader;

/* The transaction that made the catalog row for an OID. */
static TransactionId
catalog_xmin(int cache, Oid oid)
{
	HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(oid));
	TransactionId xmin;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", oid);
	xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
	ReleaseSysCache(tuple);
	return xmin;
}

/*
 * Describes a leaf as the catalogs show it.  An UPDATE under a narrower identity hides
 * a move, so we must know if that was ever in force, even if it has been restored.
 */
static LeafStorage *
describe_leaf(const RelatedLeaf *leaf)
{
	Relation relation = rel_open_untracked(leaf->relid);
	TupleDesc desc = RelationGetDescr(relation);
	LeafStorage *storage = palloc0(sizeof(LeafStorage));
	IdentityVersion *identity = &storage->identity;
	ListCell *cell;

	storage->file = compat_relation_file(relation);
	identity->index = RelationGetReplicaIndex(relation);
	if (OidIsValid(identity->index))
		identity->index_xmin = catalog_xmin(INDEXRELID, identity->index);
	foreach (cell, leaf->as_parent)
	{
		const ParentLeaf *parent = lfirst(cell);

		for (int attnum = -1; (attnum = bms_next_member(parent->inputs, attnum)) >= 0;)
			storage->types =
				lappend_oid(storage->types,
							attnum <= desc->natts ? TupleDescAttr(desc, attnum - 1)->atttypid
												  : InvalidOid);
		if (relation->rd_rel->relreplident == REPLICA_IDENTITY_DEFAULT &&
			!bms_is_subset(parent->inputs, parent->key.inputs))
			identity->table_xmin = catalog_xmin(RELOID, leaf->relid);
	}
	RelationClose(relation);
	return storage;
}

/* Returns a hash table of the parents' RewindFiles, or NULL if one is not as it was. */
static HTAB *
match_files(const Loader *loader)
{
	HTAB *files = hash_table_create("filterdecode parent files", CompatFile, RewindFile);
	ListCell *parent;
	ListCell *cell;

	forboth (parent, loader->set->parents, cell, loader->past)
	{
		const RelatedLeaf *leaf = lfirst(parent);
		const LeafStorage *past = lfirst(cell);
		const LeafStorage *present = rel_exists(leaf->relid) ? describe_leaf(leaf) : NULL;
		RewindFile *file;

		if (present == NULL || memcmp(&past->file, &present->file, sizeof(CompatFile)) != 0 ||
			!equal(past->types, present->types))
			return NULL;
		file = hash_search(files, &past->file, HASH_ENTER, NULL);
		file->leaf = leaf;
		file->keeps_identity_index =
			OidIsValid(past->identity.index) &&
			memcmp(&past->identity, &present->identity, sizeof(IdentityVersion)) == 0;
	}
	return files;
}

/* The OID of a parent. */
static Oid
parent_oid(const Loader *loader, int position)
{
	return ((RelatedLeaf *) list_nth(loader->set->parents, position))->relid;
}

/* Releases the locks that we have. */
static void
unlock_parents(Loader *loader)
{
	while (loader->nlocked > 0)
		UnlockRelationOid(parent_oid(loader, --loader->nlocked), AccessShareLock);
}

/* Lets the walsender read replies and send a keepalive. */
static void
report_progress(void *loader)
{
	CHECK_FOR_INTERRUPTS();
	OutputPluginUpdateProgress(((Loader *) loader)->ctx, false);
}

/*
 * Locks all parents, or returns false.  We hold none while we wait, and so cannot be
 * in a deadlock, unless the holder's commit waits for us as a synchronous standby.
 */
static bool
lock_parents(Loader *loader)
{
	TimestampTz start = GetCurrentTimestamp();

	while (loader->nlocked < list_length(loader->set->parents))
	{
		if (ConditionalLockRelationOid(parent_oid(loader, loader->nlocked), AccessShareLock))
		{
			loader->nlocked++;
			continue;
		}
		unlock_parents(loader);
		if (MyWalSnd != NULL && MyWalSnd->sync_standby_priority > 0 &&
			TimestampDifferenceExceeds(start, GetCurrentTimestamp(), DeadlockTimeout))
			return false;
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, LOCK_RETRY_MS, PG_WAIT_EXTENSION);
		report_progress(loader);
	}
	return true;
}

/* Does a process wait for one of our locks?  LockHasWaiters() fails on the fast path. */
static bool
has_exclusive_waiter(const Loader *loader)
{
	const LockData *locks = GetLockStatusData();

	for (int i = 0; i < locks->nelements; i++)
	{
		const LOCKTAG *tag = &locks->locks[i].locktag;
		const RelatedLeaf *leaf = map_set_leaf(loader->set, tag->locktag_field2);

		if (locks->locks[i].waitLockMode == AccessExclusiveLock &&
			tag->locktag_type == LOCKTAG_RELATION && tag->locktag_field1 == MyDatabaseId &&
			leaf != NULL && leaf->as_parent != NIL)
			return true;
	}
	return false;
}

/* A scan's "pause".  Returns false if it is time to give way. */
static bool
is_in_nobodys_way(void *arg)
{
	Loader *loader = arg;
	TimestampTz now = GetCurrentTimestamp();

	report_progress(loader);
	if (!TimestampDifferenceExceeds(loader->looked_at, now, WAITER_CHECK_MS))
		return true;
	loader->looked_at = now;
	return !has_exclusive_waiter(loader);
}

/* The end of a WAL record that is on disk, and no older than any commit so far. */
static XLogRecPtr
flush_wal(void)
{
	XLogRecPtr end;

	if (RecoveryInProgress())
		return GetCurrentReplayRecPtr(NULL);
	end = LogStandbySnapshot();
	XLogFlush(end);
	return end;
}

/* Scans and rewinds; a PresentFunction. */
static void
load_in_present(Snapshot snapshot, List *also_committed, void *arg)
{
	Loader *loader = arg;
	ParentScan scan = {snapshot, also_committed, is_in_nobodys_way, loader};
	Rewind rewind = {match_files(loader),
					 .commit = loader->ctx->reader->ReadRecPtr,
					 .change = loader->change,
					 .progress = report_progress,
					 .progress_arg = loader};

	if (rewind.files == NULL)
		loader->result = LOAD_REWRITTEN;
	else if (!catalog_facts_hold(loader->set->facts, loader->set->conditions))
		loader->result = LOAD_REDEFINED;
	else if (!parent_scan_all(loader->set, &scan))
		loader->result = LOAD_GAVE_WAY;
	unlock_parents(loader);
	if (loader->result != LOAD_DONE)
		return;

	rewind.start = loader->ctx->slot->data.restart_lsn;
	rewind.end = flush_wal();
	if (!wal_rewind(loader->set, &rewind))
		loader->result = LOAD_POOR_IDENTITY;
}

/*
 * Fills empty maps as of just before a change of the committed transaction that is
 * being decoded.  Unless that is done, they must be unloaded.
 */
LoadResult
map_load(MapSet *set, LogicalDecodingContext *ctx, XLogRecPtr change)
{
	MemoryContext previous = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode load", ALLOCSET_DEFAULT_SIZES));
	Loader loader = {set, ctx, change, .result = LOAD_DONE};
	ListCell *cell;

	Assert(!set->is_loaded);
	foreach (cell, set->parents)
		loader.past = lappend(loader.past, describe_leaf(lfirst(cell)));
	if (lock_parents(&loader))
		present_snapshot_run(load_in_present, &loader);
	else
		loader.result = LOAD_LOCKED;
	if (loader.result == LOAD_DONE)
		map_set_end_load(set);
	MemoryContextDelete(MemoryContextSwitchTo(previous));
	return loader.result;
}

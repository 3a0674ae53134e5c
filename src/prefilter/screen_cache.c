/*
 * screen_cache.c
 *		The screens of the tables, as of the record that is being read.
 *
 * The server replays a change under the catalogs as of its own record.  For a
 * transaction without DDL, that is the snapshot builder's snapshot when the record
 * is read.  So screens are made under that snapshot, and last as long as it does,
 * which we call an epoch.
 *
 * A look-up is like the replay of a transaction at that position, and shares the
 * stream's plans.  But it must leave no other trace, so it gives up at an error or
 * a side effect.  The rows are then kept, and their replay comes to the same point.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/side_effect.h"
#include "prefilter/screen_cache.h"
#include "rules/rule_link.h"

/* A look-up costs about as much as the replay of this many records, which we wait for. */
#define MIN_PATIENCE 8

typedef struct ScreenEntry
{
	WalFile file;
	char status;
	bool is_known;
	int misses; /* the records so far that had to do without a screen */
	int next_look_up; /* after so many of those */
	Screen *screen; /* NULL if all is kept */
} ScreenEntry;

#define SH_PREFIX screens
#define SH_ELEMENT_TYPE ScreenEntry
#define SH_KEY_TYPE WalFile
#define SH_KEY file
#define SH_HASH_KEY(table, key) murmurhash32((key).number)
#define SH_EQUAL(table, a, b) ((a).number == (b).number && (a).tablespace == (b).tablespace)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct ScreenCache
{
	DdlTracker *tracker;
	LogicalDecodingContext *ctx;
	MemoryContext context; /* reset for each epoch */
	uint64 epoch; /* 0 before the first */
	SnapshotData commits; /* that it sees; the pointers are not valid */
	screens_hash *screens; /* NULL if the rules leave nothing to drop */
	int most_rules; /* of any table so far, since each adds to the cost of a look-up */
};

/* Creates an empty cache, which lasts as long as the current memory context. */
ScreenCache *
screen_cache_create(DdlTracker *tracker)
{
	ScreenCache *cache = palloc(sizeof(ScreenCache));

	*cache = (ScreenCache){
		tracker,
		tracker->reporter.ctx,
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode screens", ALLOCSET_DEFAULT_SIZES),
	};
	return cache;
}

/* The number of the epoch that screens are valid for. */
uint64
screen_cache_epoch(const ScreenCache *cache)
{
	return cache->epoch;
}

/* The snapshot that the record in hand will be replayed under, unless its transaction has DDL. */
static inline Snapshot
builder_snapshot(const ScreenCache *cache)
{
	return compat_builder_snapshot(cache->ctx->snapshot_builder, InvalidTransactionId);
}

/* Do the options ask for less than all changes? */
static bool
may_leave_out_changes(const OutputState *output)
{
	const RuleSet *rules = output->env.rules;

	return rules->queries || rules->views || rules->row_filter || rules->publications ||
		   rules->included || rules->excluded || rules->feed.governs ||
		   (rules->actions | ACTION_BIT(ACTION_TRUNCATE)) != ALL_ACTIONS ||
		   output->format->wants_table != NULL;
}

/*
 * Brings the cache up to the record in hand.  Returns false if it has no screens there.
 *
 * Before the position that the client has confirmed, a transaction may have been read
 * only in part.  Its invalidations are then missing, so no cache must be filled.
 */
bool
screen_cache_refresh(ScreenCache *cache)
{
	SnapBuild *builder = cache->ctx->snapshot_builder;
	const SnapshotData *snapshot;

	if (unlikely(cache->epoch == 0) &&
		(SnapBuildCurrentState(builder) != SNAPBUILD_CONSISTENT ||
		 SnapBuildXactNeedsSkip(builder, cache->ctx->reader->ReadRecPtr)))
		return false;

	snapshot = builder_snapshot(cache);
	if (unlikely(cache->epoch == 0 || !time_travel_same_commits(snapshot, &cache->commits)))
	{
		MemoryContextReset(cache->context);
		cache->epoch++;
		cache->commits = *snapshot;
		cache->screens = NULL;
		if (may_leave_out_changes(cache->tracker->reporter.output) &&
			ddl_tracker_is_repeatable(cache->tracker))
			cache->screens = screens_create(cache->context, 16, NULL);
	}
	return cache->screens != NULL;
}

/* Makes the screen of a file under the catalog snapshot, or returns NULL. */
static Screen *
make_screen(ScreenCache *cache, WalFile file)
{
	DdlReporter *stream = &cache->tracker->reporter;
	FormData_pg_class class;
	const TablePlan *plan;
	Oid relid;

	ddl_tracker_catch_up(cache->tracker);
	plan_cache_refresh(stream->plans);
	relid = compat_relation_of_file(file.tablespace, file.number);
	if (!ddl_tracker_is_repeatable(cache->tracker) || !OidIsValid(relid) ||
		!rel_read_class(relid, NULL, &class) || OidIsValid(class.relrewrite))
		return NULL;
	if (class.relkind != RELKIND_RELATION && class.relkind != RELKIND_TOASTVALUE)
		return NULL;

	plan = class.relkind == RELKIND_RELATION ? plan_cache_get(stream->plans, relid) : NULL;

	/* The maps need every row of a parent, and a linked row's verdict needs the maps. */
	if ((plan != NULL && plan->is_linked) ||
		rule_link_parent_columns(stream->output->env.rules, relid) != NULL)
		return NULL;
	if (plan != NULL)
		cache->most_rules = Max(cache->most_rules, plan->nrules);
	MemoryContextSwitchTo(cache->context);
	return class.relkind == RELKIND_RELATION ? screen_for_table(plan) : screen_for_toast();
}

/* Would the error come again at the rows' replay?  A cancel, for one, would not. */
static bool
is_repeatable(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_SYSTEM_ERROR:
		case ERRCODE_TRANSACTION_ROLLBACK:
			return false;
		default:
			return error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE;
	}
}

/* Fills in an entry's screen if it can, in a transaction like that of a replay. */
static void
look_up(ScreenCache *cache, ScreenEntry *entry)
{
	MemoryContext scratch = cache->tracker->reporter.output->env.row_context;
	MemoryContext previous = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	bool in_transaction = IsTransactionOrTransactionBlock();
	ErrorData *volatile error = NULL;

	Assert(!HistoricSnapshotActive());
	if (in_transaction)
		BeginInternalSubTransaction(NULL);
	else
		StartTransactionCommand();
	MemoryContextSwitchTo(scratch);
	SetupHistoricSnapshot(builder_snapshot(cache), NULL);
	side_effects_forbid(true);
	PG_TRY();
	{
		entry->screen = make_screen(cache, entry->file);
		entry->is_known = true;
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(scratch);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	side_effects_forbid(false);
	TeardownHistoricSnapshot(error != NULL);

	if (in_transaction)
		RollbackAndReleaseCurrentSubTransaction();
	else
		AbortCurrentTransaction();
	MemoryContextSwitchTo(previous);
	CurrentResourceOwner = owner;
	if (error != NULL && !is_repeatable(error))
		ReThrowError(error);
	MemoryContextReset(scratch);
}

/*
 * Returns the screen for a record, or NULL if it is to be kept.  The cache must be
 * fresh, and the record's transaction must have had no DDL so far.
 */
Screen *
screen_cache_get(ScreenCache *cache, WalFile file)
{
	ScreenEntry *entry = screens_lookup(cache->screens, file);
	bool found;

	if (likely(entry != NULL && entry->is_known))
		return entry->screen;
	if (entry == NULL)
	{
		entry = screens_insert(cache->screens, file, &found);
		*entry = (ScreenEntry){file, entry->status};
		entry->next_look_up = MIN_PATIENCE + cache->most_rules;
	}
	if (++entry->misses >= entry->next_look_up)
	{
		look_up(cache, entry);
		entry->misses = 0;
		entry->next_look_up = Min(entry->next_look_up, PG_INT32_MAX / 2) * 2;
	}
	return entry->screen;
}

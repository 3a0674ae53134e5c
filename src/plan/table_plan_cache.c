/*
 * table_plan_cache.c
 *		Keeps a stream's plans and stored rules in step with the catalogs.
 *
 * Plans are freed only in plancache_refresh(), between changes.  Any catalog
 * access can raise an error that decoding survives, when a transaction that is
 * streamed in progress has aborted, so each step leaves the cache consistent.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "lookup/concurrent_abort.h"
#include "lookup/invalidation.h"
#include "plan/table_plan_cache.h"

typedef struct CachedPlan
{
	Oid relid;
	char status;
	TablePlan *plan; /* NULL if the table is not streamed */
} CachedPlan;

#define SH_PREFIX plans
#define SH_ELEMENT_TYPE CachedPlan
#define SH_KEY_TYPE Oid
#define SH_KEY relid
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct PlanCache
{
	const Planner *planner;
	Watch *watch;
	MemoryContext context; /* holds the table and the plans */
	plans_hash *plans; /* NULL while the rules await a reload */

	XLogRecPtr position; /* of the transaction in hand */
	XLogRecPtr rules_read_at; /* the position when they last changed */
	bool went_back; /* the transaction in hand began before that */
	List *left_behind; /* LostRules of that step back */
	MemoryContext step_context; /* holds them */
};

PlanCache *
plancache_create(const Planner *planner)
{
	PlanCache *cache = palloc0(sizeof(PlanCache));

	cache->planner = planner;
	cache->watch = watch_start();
	cache->context =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode plans", ALLOCSET_DEFAULT_SIZES);
	cache->step_context =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode step", ALLOCSET_SMALL_SIZES);
	return cache;
}

static void
forget_plan(PlanCache *cache, Oid relid)
{
	CachedPlan *entry = plans_lookup(cache->plans, relid);

	if (entry == NULL)
		return;
	plan_free(entry->plan);
	plans_delete_item(cache->plans, entry);
}

static bool
is_new_rule(const Planner *planner, Oid relid)
{
	return planner->options->views != NULL && relations_exists(relid) &&
		   ruleset_would_include(planner->rules, relid);
}

static void
apply_news(PlanCache *cache)
{
	plans_hash *plans = cache->plans;
	List *relids;
	bool everything = watch_take_news(cache->watch, &relids) || plans == NULL;
	ListCell *cell;

	foreach (cell, everything ? NIL : relids)
		forget_plan(cache, lfirst_oid(cell));

	cache->plans = NULL;
	foreach (cell, relids)
		everything = everything || is_new_rule(cache->planner, lfirst_oid(cell));
	if (!everything)
		cache->plans = plans;
}

static List *
reload_rules(PlanCache *cache)
{
	TransactionId xid = inflight_begin_reading();
	List *lost;

	MemoryContextReset(cache->context);
	watch_forget_objects(cache->watch);
	lost = ruleset_reload(cache->planner->rules);
	inflight_end_reading(xid);
	cache->plans = plans_create(cache->context, 16, NULL);
	return lost;
}

/* Returns LostRules, in the current memory context. */
List *
plancache_refresh(PlanCache *cache)
{
	if (unlikely(watch_has_news(cache->watch)))
		apply_news(cache);
	if (likely(cache->plans != NULL))
		return NIL;
	cache->rules_read_at = cache->position;
	return reload_rules(cache);
}

static bool
rereads_stored_rules(const Options *options)
{
	return options->views != NULL ||
		   (options->publications != NULL && !options->trusts_cached_publications);
}

/*
 * Like plancache_refresh(), for the start of a transaction.
 *
 * Writers lock neither views nor publications, so a transaction that began
 * before one was altered could meet either definition, depending on what is in
 * the server's caches.  Emptying them, before that transaction and again after
 * it, makes decoding repeatable.  A rule that is missing after such a step
 * through time, or the first one back from the present, was not just dropped.
 */
List *
plancache_begin(PlanCache *cache, XLogRecPtr first_lsn, XLogRecPtr position)
{
	bool is_first = XLogRecPtrIsInvalid(cache->rules_read_at);
	bool goes_back = first_lsn < cache->rules_read_at;
	bool time_travels = is_first || goes_back || cache->went_back;

	cache->position = position;
	cache->went_back = goes_back;
	cache->left_behind = NIL;
	if (!time_travels)
		return plancache_refresh(cache);

	if (is_first)
		cache->rules_read_at = position;
	else if (rereads_stored_rules(cache->planner->options))
		InvalidateSystemCaches();
	if (watch_has_news(cache->watch))
		apply_news(cache);
	if (cache->plans == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(cache->step_context);
		List *lost;

		MemoryContextReset(cache->step_context);
		lost = reload_rules(cache);
		cache->left_behind = goes_back && cache->planner->options->views != NULL ? lost : NIL;
		MemoryContextSwitchTo(previous);
	}
	return NIL;
}

/*
 * Like plancache_refresh(), for a commit.  A view that is younger than the
 * transaction should be back by now; if not, the transaction has dropped it.
 */
List *
plancache_commit(PlanCache *cache)
{
	List *lost;
	ListCell *cell;

	if (cache->left_behind != NIL)
		InvalidateSystemCaches();
	lost = plancache_refresh(cache);
	foreach (cell, cache->left_behind)
		if (ruleset_still_lacks(cache->planner->rules, lfirst(cell)))
			lost = lappend(lost, lfirst(cell));
	return lost;
}

/* Returns NULL if the table is not streamed.  The cache must be fresh. */
TablePlan *
plancache_get(PlanCache *cache, Oid relid)
{
	CachedPlan *entry = plans_lookup(cache->plans, relid);
	TransactionId xid;
	TablePlan *plan;
	bool found;

	if (likely(entry != NULL))
		return entry->plan;

	xid = inflight_begin_reading();
	plan = plan_build(cache->planner, relid, false);
	inflight_end_reading(xid);
	if (plan != NULL)
		MemoryContextSetParent(plan->context, cache->context);
	plans_insert(cache->plans, relid, &found)->plan = plan;
	return plan;
}

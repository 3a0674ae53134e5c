/*
 * table_plan_cache.c
 *		Keeps a stream's plans and stored rules in step with the catalogs.
 *
 * Plans are freed only in plan_cache_refresh(), between changes.  Any catalog
 * access can raise an error that decoding survives, when a transaction that is
 * streamed in progress has aborted, so each step leaves the cache consistent.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "lookup/concurrent_abort.h"
#include "lookup/invalidation.h"
#include "plan/rule_plan_cache.h"
#include "plan/table_plan_cache.h"
#include "rules/rule_mask.h"

typedef struct PlanCacheEntry
{
	Oid relid;
	char status;
	TablePlan *plan; /* NULL if the table is not streamed */
} PlanCacheEntry;

#define SH_PREFIX plans
#define SH_ELEMENT_TYPE PlanCacheEntry
#define SH_KEY_TYPE Oid
#define SH_KEY relid
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct TablePlanCache
{
	const PlanEnv *env;
	InvalQueue *queue;
	MemoryContext context; /* holds the table and the plans */
	plans_hash *plans; /* NULL while the rules await a reload */

	XLogRecPtr position; /* of the transaction in hand */
	XLogRecPtr rules_read_at; /* the position when they last changed */
	bool went_back; /* the transaction in hand began before that */
	List *left_behind; /* LostRules of that step back */
	MemoryContext step_context; /* holds them */
};

TablePlanCache *
plan_cache_create(const PlanEnv *env)
{
	TablePlanCache *cache = palloc0(sizeof(TablePlanCache));

	cache->env = env;
	cache->queue = inval_queue_create();
	cache->context =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode plans", ALLOCSET_DEFAULT_SIZES);
	cache->step_context =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode step", ALLOCSET_SMALL_SIZES);
	return cache;
}

static void
forget_plan(TablePlanCache *cache, Oid relid)
{
	PlanCacheEntry *entry = plans_lookup(cache->plans, relid);

	if (entry == NULL)
		return;
	table_plan_free(cache->env, entry->plan);
	plans_delete_item(cache->plans, entry);
}

static bool
is_new_rule(const PlanEnv *env, Oid relid)
{
	return env->options->views != NULL && rel_exists(relid) &&
		   ruleset_would_include(env->rules, relid);
}

static void
apply_news(TablePlanCache *cache)
{
	plans_hash *plans = cache->plans;
	List *relids;
	bool everything = inval_queue_drain(cache->queue, &relids) || plans == NULL;
	ListCell *cell;

	foreach (cell, everything ? NIL : relids)
		forget_plan(cache, lfirst_oid(cell));

	cache->plans = NULL;
	foreach (cell, relids)
		everything = everything || is_new_rule(cache->env, lfirst_oid(cell));
	if (!everything)
		cache->plans = plans;
}

static List *
reload_rules(TablePlanCache *cache)
{
	TransactionId xid = concurrent_abort_suspend();
	List *lost;

	MemoryContextReset(cache->context);
	inval_forget_dependencies(cache->queue);
	rule_plan_cache_reset(cache->env->rule_plans);
	inval_start_recording(cache->queue, InvalidOid);
	lost = ruleset_reload(cache->env->rules);
	inval_stop_recording(cache->queue);
	concurrent_abort_resume(xid);
	cache->plans = plans_create(cache->context, 16, NULL);
	return lost;
}

/* Returns LostRules, in the current memory context. */
List *
plan_cache_refresh(TablePlanCache *cache)
{
	if (unlikely(inval_queue_is_pending(cache->queue)))
		apply_news(cache);
	if (likely(cache->plans != NULL))
		return NIL;
	cache->rules_read_at = cache->position;
	return reload_rules(cache);
}

static bool
rereads_stored_rules(const Options *options)
{
	return options->views != NULL || options->masks != NULL ||
		   (options->publications != NULL &&
			!(options->features & FORMAT_TRUSTS_CACHED_PUBLICATIONS));
}

/*
 * Like plan_cache_refresh(), for the start of a transaction.
 *
 * Writers lock neither views nor publications, so a transaction that began
 * before one was altered could meet either definition, depending on what is in
 * the server's caches.  Emptying them, before that transaction and again after
 * it, makes decoding repeatable.  A rule that is missing after such a step
 * through time, or the first one back from the present, was not just dropped.
 */
List *
plan_cache_begin(TablePlanCache *cache, XLogRecPtr first_lsn, XLogRecPtr position)
{
	bool is_first = XLogRecPtrIsInvalid(cache->rules_read_at);
	bool goes_back = first_lsn < cache->rules_read_at;
	bool time_travels = is_first || goes_back || cache->went_back;

	cache->position = position;
	cache->went_back = goes_back;
	cache->left_behind = NIL;
	if (!time_travels)
		return plan_cache_refresh(cache);

	if (is_first)
		cache->rules_read_at = position;
	else if (rereads_stored_rules(cache->env->options))
		InvalidateSystemCaches();
	if (inval_queue_is_pending(cache->queue))
		apply_news(cache);
	if (cache->plans == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(cache->step_context);
		List *lost;

		MemoryContextReset(cache->step_context);
		lost = reload_rules(cache);
		cache->left_behind = goes_back && cache->env->options->views != NULL ? lost : NIL;
		MemoryContextSwitchTo(previous);
	}
	return NIL;
}

/*
 * Like plan_cache_refresh(), for a commit.  A view that is younger than the
 * transaction should be back by now; if not, the transaction has dropped it.
 */
List *
plan_cache_commit(TablePlanCache *cache)
{
	List *lost;
	ListCell *cell;

	if (cache->left_behind != NIL)
		InvalidateSystemCaches();
	lost = plan_cache_refresh(cache);
	foreach (cell, cache->left_behind)
		if (ruleset_still_lacks(cache->env->rules, lfirst(cell)))
			lost = lappend(lost, lfirst(cell));
	return lost;
}

/* Returns NULL if the table is not streamed.  The cache must be fresh. */
TablePlan *
plan_cache_get(TablePlanCache *cache, Oid relid)
{
	PlanCacheEntry *entry = plans_lookup(cache->plans, relid);
	TransactionId xid;
	TablePlan *plan;
	bool found;

	if (likely(entry != NULL))
		return entry->plan;

	xid = concurrent_abort_suspend();
	inval_start_recording(cache->queue, relid);
	plan = table_plan_build(cache->env, relid, false);
	inval_stop_recording(cache->queue);
	concurrent_abort_resume(xid);
	if (plan != NULL)
		MemoryContextSetParent(plan->context, cache->context);
	plans_insert(cache->plans, relid, &found)->plan = plan;
	if (plan != NULL)
		rule_warn_withheld(plan->rules[0]->rule, plan->leaf);
	return plan;
}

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
#include "utils/memutils.h"

#include "base/side_effect.h"
#include "lookup/concurrent_abort.h"
#include "plan/rule_plan_cache.h"
#include "plan/table_plan_cache.h"
#include "rules/rule_link.h"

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

/* The plans of replaced views stay in the RulePlanCache, so after this many it is emptied. */
#define MIN_VIEW_CHANGES_PER_RESET 64

struct TablePlanCache
{
	const PlanEnv *env;
	InvalQueue *queue;
	MemoryContext context; /* holds the table and the plans */
	plans_hash *plans; /* NULL while the rules await a reload */
	int view_changes; /* since then */
};

/* Creates an empty cache, which lasts as long as the current memory context. */
TablePlanCache *
plan_cache_create(const PlanEnv *env, InvalQueue *queue)
{
	TablePlanCache *cache = palloc0(sizeof(TablePlanCache));

	cache->env = env;
	cache->queue = queue;
	cache->context =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode plans", ALLOCSET_DEFAULT_SIZES);
	return cache;
}

/* Frees a table's plan, but not the compiled rules that it shares. */
static void
forget_plan(plans_hash *plans, Oid relid)
{
	PlanCacheEntry *entry = plans_lookup(plans, relid);

	if (entry == NULL)
		return;
	if (entry->plan != NULL)
		MemoryContextDelete(entry->plan->context);
	plans_delete_item(plans, entry);
}

/*
 * Reads the views among the changed relations again, and frees the plans of their
 * tables.  Returns false if it is time to start afresh.
 */
static bool
refresh_views(TablePlanCache *cache, plans_hash *plans, List *relids)
{
	ViewSet *views = cache->env->rules->views;
	TransactionId xid = concurrent_abort_suspend();
	List *tables;
	ListCell *cell;

	inval_start_recording(cache->queue, InvalidOid);
	tables = view_set_refresh(views, relids);
	inval_stop_recording(cache->queue);
	foreach (cell, plans->members > 0 ? rel_with_descendants(tables) : NIL)
		forget_plan(plans, lfirst_oid(cell));
	concurrent_abort_resume(xid);

	cache->view_changes += list_length(tables);
	return cache->view_changes <= Max(MIN_VIEW_CHANGES_PER_RESET, 4 * view_set_count(views));
}

/* Frees the plans that the queue's notes outdate, or sets cache->plans to NULL for all. */
static void
apply_notes(TablePlanCache *cache)
{
	plans_hash *plans = cache->plans;
	List *relids;
	ListCell *cell;

	/* It stays so after an error. */
	cache->plans = NULL;
	if (inval_queue_drain(cache->queue, &relids) || plans == NULL)
		return;

	/* No descendant of these has a plan, or it would have depended on them. */
	foreach (cell, relids)
	{
		forget_plan(plans, lfirst_oid(cell));
		rule_plan_cache_forget(cache->env->rule_plans, lfirst_oid(cell));
	}
	if (cache->env->rules->views == NULL || refresh_views(cache, plans, relids))
		cache->plans = plans;
}

/* Frees all plans, and reads the stored rules again. */
static void
start_afresh(TablePlanCache *cache)
{
	TransactionId xid = concurrent_abort_suspend();

	MemoryContextReset(cache->context);
	inval_forget_dependencies(cache->queue);
	rule_plan_cache_reset(cache->env->rule_plans);
	inval_start_recording(cache->queue, InvalidOid);
	ruleset_reload(cache->env->rules);
	(void) rule_link_use(cache->env->rules);
	inval_stop_recording(cache->queue);
	concurrent_abort_resume(xid);
	cache->view_changes = 0;
	cache->plans = plans_create(cache->context, 16, NULL);
}

/* Brings the plans and the stored rules up to the current snapshot. */
void
plan_cache_refresh(TablePlanCache *cache)
{
	if (unlikely(inval_queue_is_pending(cache->queue)))
		apply_notes(cache);
	if (unlikely(cache->plans == NULL))
		start_afresh(cache);
}

/* Builds a table's plan, and records what that depends on. */
static TablePlan *
build_plan(TablePlanCache *cache, Oid relid)
{
	TransactionId xid = concurrent_abort_suspend();
	RelationName *table;
	TablePlan *plan = NULL;

	inval_start_recording(cache->queue, relid);
	if ((table = rel_lookup(relid)) != NULL)
	{
		ruleset_meet(cache->env->rules, table);
		ruleset_warn_of_absent(cache->env->rules, table);
		plan = table_plan_build_for(cache->env, table, false);
	}
	inval_stop_recording(cache->queue);
	concurrent_abort_resume(xid);
	return plan;
}

/* Returns NULL if the table is not streamed.  The cache must be fresh. */
TablePlan *
plan_cache_get(TablePlanCache *cache, Oid relid)
{
	PlanCacheEntry *entry;
	TablePlan *plan;
	bool found;

	Assert(cache->plans != NULL);
	entry = plans_lookup(cache->plans, relid);
	if (likely(entry != NULL))
		return entry->plan;

	plan = build_plan(cache, relid);
	if (plan != NULL && plan->rules[0]->rule->withheld != NULL)
		side_effect_check(); /* for the warning below */
	if (plan != NULL)
		MemoryContextSetParent(plan->context, cache->context);
	plans_insert(cache->plans, relid, &found)->plan = plan;
	if (plan != NULL)
		rule_plan_warn_withheld(plan->rules[0], plan->leaf);
	return plan;
}

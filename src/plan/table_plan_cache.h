/*
 * table_plan_cache.h
 *		Keeps a stream's plans and stored rules in step with the catalogs.
 */
#ifndef FILTERDECODE_TABLE_PLAN_CACHE_H
#define FILTERDECODE_TABLE_PLAN_CACHE_H

#include "plan/table_plan.h"

typedef struct PlanCache PlanCache;

extern PlanCache *plancache_create(const Planner *planner);
extern List *plancache_begin(PlanCache *cache, XLogRecPtr first_lsn, XLogRecPtr position);
extern List *plancache_commit(PlanCache *cache);
extern List *plancache_refresh(PlanCache *cache);
extern TablePlan *plancache_get(PlanCache *cache, Oid relid);

#endif

/*
 * table_plan_cache.h
 *		Keeps a stream's plans and stored rules in step with the catalogs.
 */
#ifndef FILTERDECODE_TABLE_PLAN_CACHE_H
#define FILTERDECODE_TABLE_PLAN_CACHE_H

#include "lookup/invalidation.h"
#include "plan/table_plan.h"

typedef struct TablePlanCache TablePlanCache;

extern TablePlanCache *plan_cache_create(const PlanEnv *env, InvalQueue *queue);
extern void plan_cache_refresh(TablePlanCache *cache);
extern TablePlan *plan_cache_get(TablePlanCache *cache, Oid relid);

#endif

/*
 * rule_plan_cache.h
 *		Lets the leaves of one layout share their compiled rules.
 */
#ifndef FILTERDECODE_RULE_PLAN_CACHE_H
#define FILTERDECODE_RULE_PLAN_CACHE_H

#include "plan/rule_plan.h"

typedef struct RulePlanCache RulePlanCache;

extern RulePlanCache *rule_plan_cache_create(void);
extern RulePlan **rule_plan_cache_get(const PlanEnv *env, List *matches, Relation leaf,
									  const ReplicaIdentity *identity);
extern void rule_plan_cache_forget(RulePlanCache *cache, Oid root);
extern bool rule_plan_cache_holds(const RulePlanCache *cache, const RulePlan *plan);
extern void rule_plan_cache_reset(RulePlanCache *cache);

#endif

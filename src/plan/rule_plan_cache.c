/*
 * rule_plan_cache.c
 *		Lets the leaves of one layout share their compiled rules.
 *
 * A thousand views on a thousand partitions would otherwise be compiled a million
 * times.  RulePlans are filed by the root of the leaf's hierarchy, then by all
 * else about the leaf that compiling looks at, and then by rule.  They also
 * outlast a table's plan, so that a new view does not recompile the others.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "base/hash_table.h"
#include "masks/mask_match.h"
#include "plan/rule_plan_cache.h"

/* Identifies a rule.  A table that is the leaf itself is InvalidOid. */
typedef struct RuleKey
{
	const QueryRule *query;
	uint64 view; /* its serial */
	Oid source;
	Oid named;
	Oid rival;
	Oid padding; /* always 0 */
} RuleKey;

typedef struct RuleEntry
{
	RuleKey key;
	RulePlan *plan;
} RuleEntry;

/* Leaves for which a rule compiles alike. */
typedef struct Layout
{
	const char *key; /* see layout_key() */
	HTAB *rules; /* of RuleEntry */
	MemoryContext context; /* the hierarchy's */
} Layout;

/* A table that has no parent, with its descendants. */
typedef struct Hierarchy
{
	Oid root;
	MemoryContext context;
	List *layouts;
} Hierarchy;

struct RulePlanCache
{
	MemoryContext context;
	HTAB *hierarchies; /* NULL while there are none */
};

/* It lasts as long as the current memory context. */
RulePlanCache *
rule_plan_cache_create(void)
{
	RulePlanCache *cache = palloc0(sizeof(RulePlanCache));

	cache->context = AllocSetContextCreate(CurrentMemoryContext,
										   "filterdecode rule plans",
										   ALLOCSET_SMALL_SIZES);
	return cache;
}

/* Appends a list of attnums to a key. */
static void
append_attnums(StringInfo key, List *attnums)
{
	ListCell *cell;

	appendStringInfoChar(key, '/');
	foreach (cell, attnums)
		appendStringInfo(key, "%d,", lfirst_int(cell));
}

/*
 * Describes as text the leaf's columns, identity, partition keys, path, publications and masks.
 * Returns NULL if it has a virtual column, whose expression may be its own.
 */
static char *
layout_key(MaskSet *masks, const RuleMatch *match, Relation leaf, const ReplicaIdentity *identity,
		   List *ancestors)
{
	StringInfoData key;
	ListCell *cell;

	initStringInfo(&key);
	for (int i = 0; i < RelationGetNumberOfAttributes(leaf); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(leaf), i);

		if (compat_column_is_virtual(column))
			return NULL;
		appendStringInfo(&key,
						 "%zu:%s %u %d %u %d %d;",
						 strlen(NameStr(column->attname)),
						 NameStr(column->attname),
						 column->atttypid,
						 column->atttypmod,
						 column->attcollation,
						 column->attgenerated,
						 compat_column_is_nullable(RelationGetDescr(leaf), column->attnum));
	}

	appendStringInfo(&key,
					 "%c%s",
					 leaf->rd_rel->relreplident,
					 identity->why_none ? identity->why_none : "");
	append_attnums(&key, identity->primary_key);
	append_attnums(&key, identity->index_columns);
	foreach (cell, match->leaf->is_partition ? ancestors : NIL)
		appendStringInfoString(&key,
							   bmsToString(
								   replident_partition_columns(lfirst_oid(cell), identity->relid)));
	if (match->is_shared || match->step != NULL)
		appendStringInfo(&key, "/%u", match->step ? match->step->table : InvalidOid);
	if (match->coverage != NULL)
		publication_append_key(&key, match->coverage);
	if (masks != NULL)
		mask_match_append_key(&key, mask_match_table(masks, leaf));
	return key.data;
}

/* Finds or adds a layout. */
static Layout *
enter_layout(RulePlanCache *cache, Oid root, const char *key)
{
	MemoryContext previous = MemoryContextSwitchTo(cache->context);
	Hierarchy *hierarchy;
	Layout *layout = NULL;
	ListCell *cell;
	bool found;

	if (cache->hierarchies == NULL)
		cache->hierarchies = hash_table_create("filterdecode hierarchies", Oid, Hierarchy);
	hierarchy = hash_search(cache->hierarchies, &root, HASH_ENTER, &found);
	if (!found)
		*hierarchy = (Hierarchy){root};
	if (hierarchy->context == NULL)
		hierarchy->context = AllocSetContextCreate(cache->context,
												   "filterdecode hierarchy",
												   ALLOCSET_START_SMALL_SIZES);

	MemoryContextSwitchTo(hierarchy->context);
	foreach (cell, hierarchy->layouts)
		if (strcmp(((Layout *) lfirst(cell))->key, key) == 0)
			layout = lfirst(cell);
	if (layout == NULL)
	{
		layout = palloc(sizeof(Layout));
		*layout = (Layout){pstrdup(key),
						   hash_table_create("filterdecode layout", RuleKey, RuleEntry),
						   hierarchy->context};
		hierarchy->layouts = lappend(hierarchy->layouts, layout);
	}
	MemoryContextSwitchTo(previous);
	return layout;
}

/* The OID of a match's table for a RuleKey. */
static Oid
oid_unless_leaf(const RuleMatch *match, const RelationName *table)
{
	return table == NULL || table->relid == match->leaf->relid ? InvalidOid : table->relid;
}

/* Finds or compiles the plan that the layout's leaves share for a rule. */
static RulePlan *
shared_plan(const PlanEnv *env, Layout *layout, const RuleMatch *match, Relation leaf,
			const ReplicaIdentity *identity)
{
	RuleKey key = {match->query,
				   match->view ? match->view->serial : 0,
				   oid_unless_leaf(match, match->rule.source),
				   oid_unless_leaf(match, match->rule.named),
				   oid_unless_leaf(match, match->rival)};
	RuleEntry *entry = hash_search(layout->rules, &key, HASH_FIND, NULL);

	if (entry == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(layout->context);
		RulePlan *plan = rule_plan_compile(env, match, leaf, identity, false);

		MemoryContextSwitchTo(previous);
		entry = hash_search(layout->rules, &key, HASH_ENTER, NULL);
		entry->plan = plan;
	}
	return entry->plan;
}

/*
 * Returns an array with a RulePlan for each of a leaf's matches.  What is not
 * shared is in the current memory context.
 */
RulePlan **
rule_plan_cache_get(const PlanEnv *env, List *matches, Relation leaf,
					const ReplicaIdentity *identity)
{
	RulePlan **plans = palloc(list_length(matches) * sizeof(RulePlan *));
	List *ancestors = matches != NIL && ((RuleMatch *) linitial(matches))->has_no_parent
						  ? NIL
						  : rel_ancestors(identity->relid);
	bool has_many = list_length(matches) > 1;
	bool shares = has_many ? (env->options->features & FORMAT_MANY_RULES) != 0
						   : ancestors != NIL && matches != NIL;
	char *key =
		shares ? layout_key(env->rules->masks, linitial(matches), leaf, identity, ancestors) : NULL;
	Layout *layout = NULL;

	if (key != NULL)
	{
		layout =
			enter_layout(env->rule_plans, ancestors ? llast_oid(ancestors) : identity->relid, key);
		pfree(key);
	}
	for (int i = 0; i < list_length(matches); i++)
	{
		const RuleMatch *match = list_nth(matches, i);
		RulePlan *plan = layout ? shared_plan(env, layout, match, leaf, identity) : NULL;

		CHECK_FOR_INTERRUPTS();

		/* An error may name the leaf that it was raised for. */
		if (plan == NULL || plan->compile_error != NULL ||
			(has_many && match->step == NULL && plan->rule->link != NULL))
			plan = rule_plan_compile(env, match, leaf, identity, has_many);
		else if (match->rule.under_own_name && ancestors != NIL)
			plan = rule_plan_rename(env, plan, match);
		plans[i] = plan;
	}
	return plans;
}

/* Frees what is filed under a table, if it is a root.  No TablePlan may still point there. */
void
rule_plan_cache_forget(RulePlanCache *cache, Oid root)
{
	Hierarchy *hierarchy =
		cache->hierarchies ? hash_search(cache->hierarchies, &root, HASH_REMOVE, NULL) : NULL;

	if (hierarchy != NULL && hierarchy->context != NULL)
		MemoryContextDelete(hierarchy->context);
}

/* Is the plan, or the plan whose expressions it shares, filed here? */
bool
rule_plan_cache_holds(const RulePlanCache *cache, const RulePlan *plan)
{
	return plan->compile_error == NULL &&
		   MemoryContextGetParent(GetMemoryChunkContext(plan->columns.columns)) == cache->context;
}

/* Frees everything.  No TablePlan may be left. */
void
rule_plan_cache_reset(RulePlanCache *cache)
{
	MemoryContextReset(cache->context);
	cache->hierarchies = NULL;
}

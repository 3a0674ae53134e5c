/*
 * comparison.c
 *		Describes the copies that some DDL may have changed, before it and after it.
 *
 * Each side is described by building the same plans that rows would get there, so
 * this knows nothing of DDL statements or of rule sources.  Only what is needed to
 * compare them is kept, since there can be thousands.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/hash_table.h"
#include "ddl/backdated_mask.h"
#include "ddl/comparison.h"
#include "ddl/fill_value.h"
#include "lookup/type_description.h"
#include "masks/mask_key.h"
#include "plan/rule_plan_cache.h"

/* The definition of a compiled rule that several leaves share. */
typedef struct SharedDefinition
{
	const CompiledExpr *columns;
	const Definition *definition;
} SharedDefinition;

/* The state of comparison_describe(). */
typedef struct SideBuilder
{
	Comparison *comparison;
	Side side;
	PlanEnv env; /* with a RulePlanCache of its own */
	HTAB *definitions; /* of SharedDefinition */
	MemoryContext table_context; /* reset after each table */
	ProgressCallback progress;
	void *progress_arg;
} SideBuilder;

/* Creates a comparison in the current memory context.  Both sides are yet to be described. */
Comparison *
comparison_create(const PlanEnv *env, const DdlScope *scope, DdlTxn *txn)
{
	Comparison *comparison = palloc(sizeof(Comparison));

	*comparison = (Comparison){
		env,
		scope,
		txn,
		.view_names = hash_table_create_for_strings("filterdecode view names",
													VIEW_NAME_SIZE,
													VIEW_NAME_SIZE),
		.copy_index = hash_table_create("filterdecode copies", CopyKey, Copy),
		.pair_index = hash_table_create("filterdecode parts", CopyKey, PartPair),
	};
	for (Side side = BEFORE; side < NUM_SIDES; side++)
	{
		comparison->sides[side].tables = hash_table_create("filterdecode places", Oid, TablePlace);
		comparison->sides[side].types = hash_table_create("filterdecode used types", Oid, UsedType);
	}
	return comparison;
}

/* A table as it is on one side, or NULL if it was not looked at there. */
const TablePlace *
comparison_table(const Comparison *comparison, Side side, Oid relid)
{
	return hash_search(comparison->sides[side].tables, &relid, HASH_FIND, NULL);
}

/* A type as it is on one side, or NULL if no rule uses it there. */
const UsedType *
comparison_type(const Comparison *comparison, Side side, Oid type)
{
	return hash_search(comparison->sides[side].types, &type, HASH_FIND, NULL);
}

/* Finds or adds a table. */
static const TablePlace *
enter_table(SideBuilder *builder, Oid relid)
{
	bool found;
	TablePlace *place =
		hash_search(builder->comparison->sides[builder->side].tables, &relid, HASH_ENTER, &found);

	if (!found)
		*place = (TablePlace){relid, rel_lookup(relid), rel_ancestors(relid)};
	return place;
}

/* Adds a type, unless it is there. */
static void
enter_type(SideBuilder *builder, Oid type, bool is_output)
{
	bool found;
	UsedType *used =
		hash_search(builder->comparison->sides[builder->side].types, &type, HASH_ENTER, &found);
	bool is_preferred;

	if (!found)
	{
		*used = (UsedType){type,
						   getBaseType(type),
						   .descriptions = type_describe_with_parts(NIL, type)};
		get_type_category_preferred(type, &used->category, &is_preferred);
	}
	used->is_output |= is_output;
}

/* Adds the types of the columns that a formula reads, and of the values that it makes. */
static void
enter_input_types(SideBuilder *builder, const Formula *formula)
{
	ListCell *cell;

	foreach (cell, formula->inputs)
		enter_type(builder, lfirst_node(Var, cell)->vartype, false);
	foreach (cell, formula->made_types)
		enter_type(builder, lfirst_oid(cell), false);
}

/* Makes a rule's definition, and adds its types. */
static const Definition *
define(SideBuilder *builder, const RulePlan *rule)
{
	const Definition *definition = definition_of_rule(rule);

	for (Action action = 0; action < NUM_ROW_ACTIONS; action++)
		enter_input_types(builder, &definition->filters[action]);
	for (int i = 0; i < definition->nhops; i++)
		enter_input_types(builder, &definition->hops[i]);
	enter_input_types(builder, &definition->route);
	for (int i = 0; i < definition->visible.count; i++)
	{
		enter_input_types(builder, &definition->columns[i].formula);
		enter_type(builder, definition->columns[i].type, true);
	}
	return definition;
}

/* Likewise, but only once for a rule that leaves share. */
static const Definition *
define_once(SideBuilder *builder, const RulePlan *rule)
{
	SharedDefinition *shared;
	bool found;

	if (!rule_plan_cache_holds(builder->env.rule_plans, rule))
		return define(builder, rule);
	shared = hash_search(builder->definitions, &rule->columns.columns, HASH_ENTER, &found);
	if (!found)
		shared->definition = define(builder, rule);
	return shared->definition;
}

/* Files a part under its copy and its table, and returns its pair. */
static PartPair *
add_part(SideBuilder *builder, Part *part, const char *view_name)
{
	Comparison *comparison = builder->comparison;
	CopyKey key = {view_name ? hash_search(comparison->view_names, view_name, HASH_ENTER, NULL)
							 : NULL,
				   part->named->relid};
	bool found;
	Copy *copy = hash_search(comparison->copy_index, &key, HASH_ENTER, &found);
	PartPair *pair;

	if (!found)
	{
		*copy = (Copy){key};
		comparison->copies = lappend(comparison->copies, copy);
	}

	key.table = part->table->relid;
	pair = hash_search(comparison->pair_index, &key, HASH_ENTER, &found);
	if (!found)
	{
		*pair = (PartPair){key};
		if (key.table == key.named)
			copy->root = pair;
		if (part->table->kind != RELKIND_PARTITIONED_TABLE)
			copy->leaves = lappend(copy->leaves, pair);
	}
	pair->parts[builder->side] = part;
	return pair;
}

/* Fills in what a pair's newest part says of masks that only seem to stay. */
static void
follow_masks(SideBuilder *builder, PartPair *pair, const Rule *rule)
{
	MaskSet *masks = builder->env.rules->masks;
	const Part *before = pair->parts[BEFORE];
	Part *part = pair->parts[builder->side];

	if (masks == NULL || part->definition->is_broken)
		return;
	if (builder->side == BEFORE)
		part->stuck_columns = backdated_masks_find(masks, pair->key.table, rule);
	else if (before != NULL)
		part->gets_mask =
			backdated_masks_arrive(masks, pair->key.table, rule, before->stuck_columns);
}

/* Adds the parts of a table's plan. */
static void
add_parts(SideBuilder *builder, const RelationName *table, const TablePlan *plan)
{
	const PlanEnv *env = &builder->env;
	const RelationHistory *history = ddl_scope_history(builder->comparison->scope, table->relid);
	const Part *previous = NULL;

	for (int i = 0; i < plan->nrules; i++)
	{
		const RulePlan *rule = plan->rules[i];
		Part *part = palloc(sizeof(Part));

		CHECK_FOR_INTERRUPTS();
		*part = (Part){table,
					   enter_table(builder, rule->shape.relid)->name,
					   define_once(builder, rule),
					   rule->rule->source->relid};
		if (previous != NULL && previous->named == part->named)
			part->conditions = previous->conditions;
		else if (part->named != table)
			part->conditions = partition_conditions(table->relid, part->named->relid);
		previous = part;

		if (builder->side == AFTER && !part->definition->is_broken)
			part->fills = fill_values(plan, rule, history);
		if (env->options->include_schema && rule_match_ignores_parents(env->rules))
			part->partitioning = partition_describe(table, &part->definition->visible);

		/* A parent that has no rows under its name is of use only for its partition key. */
		if (table->kind != RELKIND_PARTITIONED_TABLE || !rule_match_ignores_parents(env->rules) ||
			part->partitioning.key != NULL)
			follow_masks(builder, add_part(builder, part, rule->shape.view_name), rule->rule);
	}
}

/* The matches of a table that have to be compared, of one view if that is given. */
static List *
find_matches(const SideBuilder *builder, RelationName *table, const View *only)
{
	List *matches;
	ListCell *cell;

	/* A leaf that the WAL knows nothing of still counts for its ancestor's copy. */
	if (!table->publishable && !table->is_partition)
		return NIL;
	matches =
		rule_match_keep_logged_names(rule_match_ignoring_wal(builder->env.rules, table, only));
	foreach (cell, matches)
		if (table->kind == RELKIND_PARTITIONED_TABLE &&
			!((RuleMatch *) lfirst(cell))->rule.under_own_name)
			matches = foreach_delete_current(matches, cell);
	return table_plan_narrow(&builder->env, matches);
}

/* Describes a table, under one view if that is given. */
static void
describe_table(SideBuilder *builder, Oid relid, const View *only)
{
	const RelationName *table = enter_table(builder, relid)->name;
	MemoryContext previous = MemoryContextSwitchTo(builder->table_context);
	List *matches = table ? find_matches(builder, rel_name_copy(table), only) : NIL;
	TablePlan *plan = matches ? table_plan_compile(&builder->env, table, matches) : NULL;

	MemoryContextSwitchTo(previous);
	if (plan != NULL)
		add_parts(builder, table, plan);
	MemoryContextReset(builder->table_context);
	builder->progress(builder->progress_arg);
}

/* Describes those of a view's tables that are not in the scope by themselves. */
static void
describe_view(SideBuilder *builder, Oid oid)
{
	const ViewSet *views = builder->env.rules->views;
	const View *view = views ? view_set_find(views, oid) : NULL;
	ListCell *cell;

	foreach (cell, view ? rel_with_descendants(list_make1_oid(view->table)) : NIL)
		if (!ddl_scope_has_table(builder->comparison->scope, lfirst_oid(cell)))
			describe_table(builder, lfirst_oid(cell), view);
}

/* Reads the stored rules that may differ on this side, and lets the rules meet its names. */
static void
read_rules(SideBuilder *builder)
{
	const DdlScope *scope = builder->comparison->scope;
	CatalogSide *side = &builder->comparison->sides[builder->side];
	RuleSet *rules = builder->env.rules;
	ListCell *cell;

	if (scope->all_rules)
		ruleset_reload(rules);
	if (!scope->all_rules && scope->publications)
		ruleset_reload_publications(rules);
	if (!scope->all_rules && scope->views != NIL)
		(void) view_set_refresh(rules->views, scope->views);
	side->publications = ruleset_present_publications(rules);
	side->feed = rules->feed.version;
	side->mask_key = scope->all_rules ? mask_key_fingerprint() : 0;

	foreach (cell, list_concat_copy(scope->tables, scope->others))
	{
		const RelationName *relation = enter_table(builder, lfirst_oid(cell))->name;

		if (relation != NULL)
			ruleset_meet(rules, unconstify(RelationName *, relation));
		builder->progress(builder->progress_arg);
	}
}

/*
 * Describes one side, which the catalogs must be showing.  It leaves the stored
 * rules as they are there.
 */
void
comparison_describe(Comparison *comparison, Side side, ProgressCallback progress, void *arg)
{
	MemoryContext plans = AllocSetContextCreate(CurrentMemoryContext,
												"filterdecode compared plans",
												ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(plans);
	SideBuilder builder = {
		comparison,
		side,
		*comparison->env,
		hash_table_create("filterdecode definitions", CompiledExpr *, SharedDefinition),
		AllocSetContextCreate(plans, "filterdecode compared table", ALLOCSET_DEFAULT_SIZES),
		progress,
		arg,
	};
	ListCell *cell;

	builder.env.rule_plans = rule_plan_cache_create();
	MemoryContextSwitchTo(previous);

	read_rules(&builder);
	foreach (cell, comparison->scope->tables)
		describe_table(&builder, lfirst_oid(cell), NULL);
	foreach (cell, comparison->scope->views)
		describe_view(&builder, lfirst_oid(cell));
	MemoryContextDelete(plans);
}

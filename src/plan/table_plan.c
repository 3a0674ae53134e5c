/*
 * table_plan.c
 *		Everything about a table that can be worked out before its rows come.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/try_catch.h"
#include "plan/table_plan.h"

typedef struct Compilation
{
	const PlanEnv *env;
	TablePlan *plan;
	Relation leaf;
	EvalContext *context;
	RulePlan *target;
} Compilation;

/* What the rule asks of an old row, for those of "actions" that have one and that it sends. */
IdentityNeeds
rule_plan_identity_needs(const Options *options, const RulePlan *rule, int actions)
{
	IdentityNeeds needs = {
		.route = rule->filter.route ? rule->filter.route->inputs : NULL,
		.as_declared = options->format->features & FORMAT_DECLARES_IDENTITY,
	};

	actions &= rule->actions;
	for (Action action = ACTION_UPDATE; action <= ACTION_DELETE && !options->upsert; action++)
		if ((actions & ACTION_BIT(action)) && rule->filter.predicates[action] != NULL)
			needs.filter = bms_union(needs.filter, rule->filter.predicates[action]->inputs);
	return needs;
}

static void
check_identity(const Compilation *compilation, Action action)
{
	RulePlan *target = compilation->target;
	IdentityNeeds needs =
		rule_plan_identity_needs(compilation->env->options, target, ACTION_BIT(action));

	if (target->actions & ACTION_BIT(action))
		target->problems[action] =
			replident_check_rule(compilation->plan->identity, target->rule, &target->shape, &needs);
}

static void
compile_rule(void *arg)
{
	const Compilation *compilation = arg;
	const PlanEnv *env = compilation->env;
	const Format *format = env->options->format;
	RulePlan *target = compilation->target;
	Rule *rule = target->rule;

	if (compilation->plan->nrules > 1 && !(format->features & FORMAT_MANY_RULES))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("format \"%s\" cannot carry more than one view or query on table \"%s\"",
					   format->name,
					   rel_label(rule->leaf)),
				errhint("Use a slot for each, or format \"json\"."));

	ruleset_resolve(env->rules, rule, compilation->leaf);
	rowfilter_compile(&target->filter, rule, compilation->plan->identity, compilation->context);
	columnlist_compile(&target->columns, rule, compilation->context, &target->shape);
	if (target->filter.may_raise || target->columns.may_raise)
		target->catch_flags = CATCH_SERVER_ERRORS | CATCH_FIXED_GUCS;

	replident_describe(compilation->plan->identity, rule, &target->shape);
	check_identity(compilation, ACTION_UPDATE);
	check_identity(compilation, ACTION_DELETE);

	target->shape.route_type = exprType((Node *) rule->route);
	format->prepare(env->formatter, &target->shape);
}

/* A rule that cannot be applied sends nothing: it rejects every change. */
static void
add_rule(Compilation *compilation, RulePlan *target, Rule *rule)
{
	ErrorData *error;
	Problem *problem;

	target->rule = rule;
	target->actions = rule->actions;
	target->shape = (Shape){
		.relid = rule->named->relid,
		.leaf = rule->leaf->relid,
		.schema = rule->named->schema,
		.table = rule->named->name,
		.view = rule->view,
		.view_name = rule->view_name,
	};
	compilation->plan->actions |= rule->actions;
	compilation->target = target;

	error = try_catch(compile_rule, compilation, CATCH_SERVER_ERRORS | CATCH_IN_SUBXACT);
	if (error == NULL)
		return;
	problem = problem_create(PROBLEM_BAD_RULE, error->sqlerrcode, error->message);
	problem->error = error;
	for (Action action = 0; action < NUM_ACTIONS; action++)
		target->problems[action] = problem;
}

/* What every row of the rule satisfies; NULL if the rule must see all rows. */
static Expr *
indexable_filter(const RulePlan *rule)
{
	CompiledExpr *const *predicates = rule->filter.predicates;

	if (rule->problems[ACTION_INSERT] != NULL || predicates[ACTION_INSERT] == NULL)
		return NULL;
	if (predicates[ACTION_INSERT] != predicates[ACTION_UPDATE] ||
		predicates[ACTION_UPDATE] != predicates[ACTION_DELETE])
		return NULL;
	return predicates[ACTION_INSERT]->planned;
}

/* A rejection, or a delete just in case, does not wait for the filter. */
static int
actions_regardless_of_filter(const RulePlan *rule)
{
	int actions = 0;

	for (Action action = ACTION_UPDATE; action <= ACTION_DELETE; action++)
		if (rule->problems[action] != NULL || !rule->filter.judges_old_row[action])
			actions |= ACTION_BIT(action);
	return actions;
}

static void
finish_plan(TablePlan *plan, Relation leaf)
{
	/* Only with its constraints does it know the defaults of added columns. */
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(leaf));
	Expr **filters = palloc(plan->nrules * sizeof(Expr *));
	int widest = 0;

	for (int i = 0; i < plan->nrules; i++)
	{
		RulePlan *rule = &plan->rules[i];

		widest = Max(widest, rule->columns.count);
		filters[i] = indexable_filter(rule);
		plan->unindexed_actions |= actions_regardless_of_filter(rule);
	}
	plan->old_slot = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	plan->new_slot = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	plan->old_cells = palloc(widest * sizeof(Cell));
	plan->new_cells = palloc(widest * sizeof(Cell));
	if (plan->nrules > 1)
		plan->filter_index = filter_index_build(filters, plan->nrules);
}

static TablePlan *
compile_plan(const PlanEnv *env, Oid relid, List *rules)
{
	TablePlan *plan = palloc0(sizeof(TablePlan));
	Compilation compilation = {env,
							   plan,
							   rel_open_unlocked(relid),
							   eval_context_create(env->options, env->row_context)};

	plan->context = CurrentMemoryContext;
	plan->identity = replident_read(compilation.leaf);
	plan->nrules = list_length(rules);
	plan->rules = palloc0(plan->nrules * sizeof(RulePlan));
	for (int i = 0; i < plan->nrules; i++)
	{
		CHECK_FOR_INTERRUPTS();
		add_rule(&compilation, &plan->rules[i], list_nth(rules, i));
	}
	finish_plan(plan, compilation.leaf);
	RelationClose(compilation.leaf);
	return plan;
}

static List *
wanted_rules(const PlanEnv *env, Oid relid, bool only_if_requested)
{
	const Format *format = env->options->format;
	RelationName *table = rel_lookup(relid);
	List *rules = table ? ruleset_match(env->rules, table) : NIL;
	ListCell *cell;

	foreach (cell, rules)
	{
		const Rule *rule = lfirst(cell);

		if ((only_if_requested && !rule->requested) ||
			(format->wants_table &&
			 !format->wants_table(env->formatter, rule->named->schema, rule->named->name)))
			rules = foreach_delete_current(rules, cell);
	}
	return rules;
}

/*
 * Returns NULL if the table is not streamed.  The plan has a memory context of
 * its own below the current one, and is valid until the rules are reloaded.
 */
TablePlan *
table_plan_build(const PlanEnv *env, Oid relid, bool only_if_requested)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext,
												  "filterdecode plan",
												  ALLOCSET_START_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	List *rules = wanted_rules(env, relid, only_if_requested);
	TablePlan *plan = rules != NIL ? compile_plan(env, relid, rules) : NULL;

	MemoryContextSwitchTo(previous);
	if (plan == NULL)
		MemoryContextDelete(context);
	return plan;
}

void
table_plan_free(TablePlan *plan)
{
	if (plan != NULL)
		MemoryContextDelete(plan->context);
}

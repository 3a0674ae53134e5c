/*
 * rule_plan.c
 *		One rule, compiled for the leaves of one layout.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "base/try_catch.h"
#include "plan/filter_index.h"
#include "plan/rule_plan.h"
#include "rules/rule_resolve.h"

/* A column that is read more often than this for one row is decompressed only once. */
#define MAX_REPEATED_READS 2

/* The arguments of compile_rule(). */
typedef struct CompileRuleState
{
	const PlanEnv *env;
	const RuleMatch *match;
	Relation leaf;
	const ReplicaIdentity *identity;
	bool is_one_of_many;
	RulePlan *plan;
	bool blames_reader; /* an error at this step is not a feed's fault */
} CompileRuleState;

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
		if (actions & ACTION_BIT(action))
			needs.filter = bms_union(needs.filter, rowfilter_inputs(&rule->filter, action));
	if (rule->filter.is_routed_by_link)
		needs.route = rule->filter.link_columns;
	return needs;
}

/*
 * Makes a rule admit, as inserts, the rows of every action that it streams.  A
 * consumer must start with each row that a later event can refer to, even if
 * inserts are not streamed.  PostgreSQL's own initial copy reasons likewise.
 */
static void
widen_for_snapshot(Rule *rule)
{
	List *filters = NIL;
	Expr *widened;

	for (Action action = 0; action < NUM_ROW_ACTIONS; action++)
		if (rule->actions & ACTION_BIT(action))
			filters = list_append_unique(filters, rule->published[action]);
	Assert(filters != NIL);

	if (list_member(filters, NULL))
		widened = NULL;
	else
		widened = list_length(filters) == 1 ? linitial(filters) : make_orclause(filters);
	for (Action action = 0; action < NUM_ROW_ACTIONS; action++)
		rule->published[action] = widened;
}

/* Appends the attnum of each reference to a column that may be compressed. */
static bool
toastable_references(Node *node, void *arg)
{
	List **attnums = arg;

	if (node != NULL && IsA(node, Var) && get_typlen(((Var *) node)->vartype) == -1)
		*attnums = lappend_int(*attnums, ((Var *) node)->varattno);
	return expression_tree_walker(node, toastable_references, arg);
}

/* Those of a list of attnums that occur so often that each read should not make a copy. */
Bitmapset *
rule_plan_reread_columns(List *references)
{
	uint16 counts[MaxHeapAttributeNumber + 1];
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, references)
		counts[lfirst_int(cell)] = 0;
	foreach (cell, references)
		if (++counts[lfirst_int(cell)] > MAX_REPEATED_READS)
			columns = bms_add_member(columns, lfirst_int(cell));
	return columns;
}

/* For check_functions_in_node(). */
static bool
is_extension_function(Oid function, void *arg)
{
	return function >= FirstNormalObjectId;
}

/* Does the expression call any function that is not built in? */
bool
rule_plan_calls_extension(Node *node, void *arg)
{
	return node != NULL && (check_functions_in_node(node, is_extension_function, NULL) ||
							expression_tree_walker(node, rule_plan_calls_extension, NULL));
}

/* Notes what the evaluation of the compiled expressions needs. */
static void
inspect_expressions(RulePlan *plan)
{
	CompiledExpr *const *predicates = plan->filter.predicates;
	List *filters = NIL;
	List *computed = NIL;
	List *computed_reads = NIL;

	for (Action action = 0; action < NUM_ROW_ACTIONS; action++)
		if (predicates[action] != NULL)
			filters = list_append_unique_ptr(filters, predicates[action]->planned);
	for (int i = 0; i < plan->columns.count; i++)
		if (plan->columns.attnums[i] == 0)
			computed = lappend(computed, plan->columns.columns[i].planned);

	if (plan->filter.may_raise || plan->columns.may_raise)
		plan->catch_flags = CATCH_SERVER_ERRORS | CATCH_FIXED_GUCS;
	if (plan->catch_flags != 0 &&
		rule_plan_calls_extension((Node *) list_make2(filters, computed), NULL))
		plan->catch_flags |= CATCH_UNCLASSIFIED;

	(void) toastable_references((Node *) filters, &plan->filter_reads);
	(void) toastable_references((Node *) computed, &computed_reads);
	plan->reread_columns = rule_plan_reread_columns(computed_reads);

	/* An index can stand in only for a filter that every action has. */
	if (predicates[ACTION_INSERT] != NULL &&
		predicates[ACTION_INSERT] == predicates[ACTION_UPDATE] &&
		predicates[ACTION_UPDATE] == predicates[ACTION_DELETE])
		plan->index_keys = filter_index_keys(predicates[ACTION_INSERT]->planned);
}

/* Notes whether the identity lets the rule deliver an UPDATE, and a DELETE. */
static void
check_identity(const Options *options, const ReplicaIdentity *identity, RulePlan *plan)
{
	for (Action action = ACTION_UPDATE; action <= ACTION_DELETE; action++)
	{
		IdentityNeeds needs = rule_plan_identity_needs(options, plan, ACTION_BIT(action));

		if (plan->actions & ACTION_BIT(action))
			plan->problems[action] =
				replident_check_rule(identity, plan->rule, &plan->shape, &needs);
	}
}

/* The part of rule_plan_compile() that can fail. */
static void
compile_rule(void *arg)
{
	CompileRuleState *state = arg;
	const PlanEnv *env = state->env;
	const Format *format = env->options->format;
	EvalContext *context = eval_context_create(env->options, env->row_context);
	RulePlan *plan = state->plan;
	Rule *rule = plan->rule;

	state->blames_reader = state->is_one_of_many && !(format->features & FORMAT_MANY_RULES);
	if (state->blames_reader)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("format \"%s\" cannot carry more than one view or query on table \"%s\"",
					   format->name,
					   rel_label(state->match->leaf)),
				errhint("Use a slot for each, or format \"json\"."));

	rule_resolve(env->rules, state->match, state->leaf, rule);
	if (state->is_one_of_many && rule->link != NULL && state->match->step == NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("table \"%s\" has both a query with a subquery and a view",
					   rel_label(state->match->leaf)),
				errhint("Use a slot for each."));
	state->blames_reader = true;
	rule_resolve_narrowing(env->rules, state->match, state->leaf, rule);
	state->blames_reader = false;
	if (rule->withheld != NULL)
		plan->actions = 0;
	if (env->purpose == PLAN_FOR_SNAPSHOT)
		widen_for_snapshot(rule);
	rowfilter_compile(&plan->filter, rule, state->identity, context);
	columnlist_compile(&plan->columns, rule, context, &plan->shape);
	inspect_expressions(plan);

	replident_describe(state->identity, rule, &plan->shape);
	check_identity(env->options, state->identity, plan);
	plan->shape.route_type = exprType((Node *) rule_final_route(rule));
	plan->shape.needs_types = env->options->include_schema;
	state->blames_reader = true;
	format->prepare(env->formatter, &plan->shape);
}

/* Gives the shape the rule's names. */
static void
name_shape(Shape *shape, const Rule *rule)
{
	shape->relid = rule->named->relid;
	shape->schema = rule->named->schema;
	shape->table = rule->named->name;
	shape->view = rule->view;
	shape->view_name = rule->view_name;
}

/*
 * Compiles a rule, in the current memory context.  One that does not fit the leaf
 * raises no error here, but gives a plan that rejects every change.  A feed's is
 * withheld instead, so that one table does not stop the others, unless it fails
 * only for this reader.
 */
RulePlan *
rule_plan_compile(const PlanEnv *env, const RuleMatch *match, Relation leaf,
				  const ReplicaIdentity *identity, bool is_one_of_many)
{
	RulePlan *plan = palloc0(sizeof(RulePlan));
	CompileRuleState state = {env, match, leaf, identity, is_one_of_many, plan};
	ErrorData *error;

	plan->rule = rule_copy(&match->rule);
	plan->actions =
		env->purpose == PLAN_FOR_SNAPSHOT ? ACTION_BIT(ACTION_INSERT) : match->rule.actions;
	name_shape(&plan->shape, plan->rule);

	/* Compiling reads the rule's literals, with input functions that may be an extension's. */
	error = try_catch(compile_rule,
					  &state,
					  CATCH_SERVER_ERRORS | CATCH_IN_SUBXACT | CATCH_UNCLASSIFIED);
	if (error == NULL)
		return plan;

	*plan = (RulePlan){.rule = plan->rule, .actions = plan->actions, .compile_error = error};
	name_shape(&plan->shape, plan->rule);
	plan->rule->withheld = NULL;
	if (env->rules->feed.governs && !state.blames_reader &&
		error->sqlerrcode != ERRCODE_INSUFFICIENT_PRIVILEGE)
	{
		/* The consumer hears this, so it is not the error, which may name a hidden column. */
		plan->rule->withheld = "the feed does not fit it";
		plan->actions = 0;
		return plan;
	}
	for (Action action = 0; action < NUM_ACTIONS; action++)
		plan->problems[action] =
			problem_create(PROBLEM_BAD_RULE, error->sqlerrcode, error->message);
	return plan;
}

/* Makes a plan that shares another's expressions, for a leaf whose events carry its own name. */
RulePlan *
rule_plan_rename(const PlanEnv *env, const RulePlan *shared, const RuleMatch *match)
{
	RulePlan *plan = palloc(sizeof(RulePlan));
	Rule rule = *shared->rule;

	Assert(shared->compile_error == NULL && rule.under_own_name && match->rule.under_own_name);
	rule.named = match->rule.named;
	rule.source = match->rule.source;
	rule.requested = match->rule.requested;

	*plan = *shared;
	plan->stats = (StatsRef){0};
	plan->rule = rule_copy(&rule);
	name_shape(&plan->shape, plan->rule);
	env->options->format->prepare(env->formatter, &plan->shape);
	return plan;
}

/* Tells the reader that a rule sends nothing of a table, if that is so. */
void
rule_plan_warn_withheld(const RulePlan *plan, const RelationName *leaf)
{
	if (plan->rule->withheld != NULL)
		ereport(
			WARNING,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table \"%s\" is withheld: %s", rel_label(leaf), plan->rule->withheld),
			plan->compile_error ? errdetail("The error is: %s", plan->compile_error->message) : 0,
			plan->compile_error
				? errhint(
					  "Correct the feed and load the table again, or leave it out with option \"exclude-tables\".")
				: errhint(
					  "Correct the masks and load the table again, or leave it out with option \"exclude-tables\"."));
}

/*
 * definition.c
 *		What a compiled rule makes of a table's rows, in a form that can be compared.
 *
 * It is taken from the planned expressions, which name columns by number and have
 * their functions inlined.  So it does not matter which source a rule came from,
 * or by what DDL it has come to mean something else.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "ddl/definition.h"

/* A tree mutator that drops relabelings and the types of columns, which are compared apart. */
static Node *
normalize(Node *node, void *arg)
{
	if (node != NULL && IsA(node, RelabelType))
		return normalize((Node *) ((RelabelType *) node)->arg, arg);
	if (node != NULL && IsA(node, Var))
		return (
			Node *) makeVar(RULE_VARNO, ((Var *) node)->varattno, InvalidOid, -1, InvalidOid, 0);

	/* The NULL that hides a column has the column's type, too. */
	if (node != NULL && IsA(node, Const) && ((Const *) node)->constisnull)
		return (Node *) makeBoolConst(false, true);
	return expression_tree_mutator(node, normalize, arg);
}

/* The state of find_inputs(). */
typedef struct InputSearch
{
	Formula *formula;
	Bitmapset *seen;
	Bitmapset *printed; /* the complement of Formula.only_compared */
	bool in_comparison;
} InputSearch;

/* A tree walker that lists the columns, and notes which are more than compared. */
static bool
find_inputs(Node *node, void *arg)
{
	InputSearch *search = arg;
	bool in_comparison = search->in_comparison;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
	{
		const Var *var = (Var *) node;

		if (!bms_is_member(var->varattno, search->seen))
			search->formula->inputs = lappend(search->formula->inputs, copyObject(node));
		search->seen = bms_add_member(search->seen, var->varattno);
		if (!in_comparison || !type_is_enum(getBaseType(var->vartype)))
			search->printed = bms_add_member(search->printed, var->varattno);
		return false;
	}

	if (!IsA(node, List) && !IsA(node, RelabelType))
		search->in_comparison =
			IsA(node, NullTest) || IsA(node, ScalarArrayOpExpr) ||
			((IsA(node, OpExpr) || IsA(node, DistinctExpr)) && exprType(node) == BOOLOID);
	(void) expression_tree_walker(node, find_inputs, search);
	search->in_comparison = in_comparison;
	return false;
}

/* The formula of a compiled expression, which may be NULL. */
static Formula
formula_of(const CompiledExpr *compiled)
{
	Formula formula = {0};
	InputSearch search = {&formula};

	if (compiled == NULL)
		return formula;

	/* The mutator shares constants' values with the plan, which is soon freed. */
	formula.expr = copyObject(normalize((Node *) compiled->planned, NULL));
	(void) find_inputs((Node *) compiled->planned, &search);
	formula.only_compared = bms_difference(search.seen, search.printed);
	formula.time_zone = compiled->scope.time_zone;
	formula.may_use_key = rule_plan_calls_extension((Node *) compiled->planned, NULL);
	return formula;
}

/* Fills in the filters and the route. */
static void
define_filters(Definition *definition, const RulePlan *rule)
{
	CompiledExpr *const *predicates = rule->filter.predicates;

	for (Action action = 0; action < NUM_ROW_ACTIONS; action++)
	{
		if (action > 0 && predicates[action] == predicates[action - 1])
		{
			definition->filters[action] = definition->filters[action - 1];
			continue;
		}
		definition->filters[action] = formula_of(predicates[action]);
		definition->planned_filters =
			lappend(definition->planned_filters,
					predicates[action] ? copyObject(predicates[action]->planned) : NULL);
	}
	definition->route = formula_of(rule->filter.route);
	if (rule->filter.route != NULL)
		definition->route_attnum = rule->filter.route->attnum;
	definition->route_type = rule->shape.route_type;
}

/* Makes a rule's definition, in the current memory context. */
Definition *
definition_of_rule(const RulePlan *rule)
{
	Definition *definition = palloc0(sizeof(Definition));
	const Shape *shape = &rule->shape;

	definition->is_broken = rule->compile_error != NULL || rule->rule->withheld != NULL;
	if (rule->rule->withheld != NULL)
		definition->withheld = pstrdup(rule->rule->withheld);
	if (definition->is_broken)
		return definition;

	definition->actions = rule->actions;
	define_filters(definition, rule);
	definition->visible = partition_visible_columns(rule);
	definition->columns = palloc(shape->ncolumns * sizeof(OutputColumn));
	for (int i = 0; i < shape->ncolumns; i++)
		definition->columns[i] = (OutputColumn){shape->columns[i].type,
												shape->columns[i].typmod,
												formula_of(&rule->columns.columns[i])};

	definition->nkey = shape->nkey;
	definition->key = palloc(shape->nkey * sizeof(int));
	for (int i = 0; i < shape->nkey; i++)
		definition->key[i] = shape->key[i];
	return definition;
}

/*
 * definition.c
 *		What a compiled rule makes of a table's rows, in a form that can be compared.
 *
 * It is taken from the planned expressions, which name columns by number and have
 * their functions inlined.  So it does not matter which source a rule came from,
 * or by what DDL it has come to mean something else.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "ddl/definition.h"
#include "expr/function_fingerprint.h"

/* Does a relabeled value print as it did?  A negative int does not as an oid. */
static bool
keeps_meaning(const RelabelType *relabel)
{
	Oid from = getBaseType(exprType((Node *) relabel->arg));
	Oid to = getBaseType(relabel->resulttype);

	return from == to ||
		   (TypeCategory(from) == TYPCATEGORY_STRING && TypeCategory(to) == TYPCATEGORY_STRING);
}

/* A tree mutator that drops such relabelings and the types of columns, which are compared apart. */
static Node *
normalize(Node *node, void *arg)
{
	if (node != NULL && IsA(node, RelabelType) && keeps_meaning((RelabelType *) node))
		return normalize((Node *) ((RelabelType *) node)->arg, arg);
	if (node != NULL && IsA(node, Var))
		return (
			Node *) makeVar(RULE_VARNO, ((Var *) node)->varattno, InvalidOid, -1, InvalidOid, 0);

	/* In "CASE column WHEN" this stands for the column. */
	if (node != NULL && IsA(node, CaseTestExpr))
		return (Node *) makeNode(CaseTestExpr);

	/* The NULL that hides a column has the column's type, too. */
	if (node != NULL && IsA(node, Const) && ((Const *) node)->constisnull)
		return (Node *) makeBoolConst(false, true);
	return expression_tree_mutator(node, normalize, arg);
}

/* What an expression does with one of its operands. */
typedef enum OperandUse
{
	USE_ANY,
	USE_COMPARED,
	USE_FIELD, /* takes one field of it */
} OperandUse;

/* The state of find_inputs(). */
typedef struct InputSearch
{
	Formula *formula;
	Bitmapset *seen;
	Bitmapset *printed; /* the complement of Formula.unprinted */
	OperandUse use; /* of the node in hand */
} InputSearch;

/* How a node uses its operands. */
static OperandUse
use_of_operands(Node *node)
{
	if (IsA(node, FieldSelect))
		return USE_FIELD;
	if (IsA(node, NullTest) || IsA(node, ScalarArrayOpExpr) ||
		((IsA(node, OpExpr) || IsA(node, DistinctExpr)) && exprType(node) == BOOLOID))
		return USE_COMPARED;
	return USE_ANY;
}

/* Can the labels or field names of a value's type show in the result? */
static bool
may_be_printed(Node *value, OperandUse use)
{
	Oid type = exprType(value);

	if (use != USE_COMPARED)
		return use == USE_ANY;

	/* An IN list is an array. */
	if (type_is_array_domain(type))
		type = get_base_element_type(type);
	return !type_is_enum(getBaseType(type));
}

/* A tree walker that lists the columns, and notes which values may be printed. */
static bool
find_inputs(Node *node, void *arg)
{
	InputSearch *search = arg;
	Formula *formula = search->formula;
	OperandUse use = search->use;

	if (node == NULL || IsA(node, List) || IsA(node, RelabelType))
		return expression_tree_walker(node, find_inputs, search);
	if (IsA(node, Var))
	{
		const Var *var = (Var *) node;

		if (!bms_is_member(var->varattno, search->seen))
			formula->inputs = lappend(formula->inputs, copyObject(node));
		search->seen = bms_add_member(search->seen, var->varattno);
		if (may_be_printed(node, use))
			search->printed = bms_add_member(search->printed, var->varattno);
		return false;
	}

	/* A cast from text reads labels.  What normalize() has taken the type from is left out. */
	if (exprType(node) >= FirstNormalObjectId &&
		(may_be_printed(node, use) || IsA(node, CoerceViaIO)) && !IsA(node, CaseTestExpr) &&
		!(IsA(node, Const) && ((Const *) node)->constisnull))
		formula->made_types = list_append_unique_oid(formula->made_types, exprType(node));

	search->use = use_of_operands(node);
	(void) expression_tree_walker(node, find_inputs, search);
	search->use = use;
	return false;
}

/* The formula of a planned expression, or of a list of them. */
static Formula
formula_of_planned(Expr *planned, const pg_tz *time_zone)
{
	Formula formula = {0};
	InputSearch search = {&formula};

	/* The mutator shares constants' values with the plan, which is soon freed. */
	formula.expr = copyObject(normalize((Node *) planned, NULL));
	(void) find_inputs((Node *) planned, &search);
	formula.unprinted = bms_difference(search.seen, search.printed);
	formula.functions = function_fingerprint(planned);
	formula.time_zone = time_zone;
	formula.may_use_key = rule_plan_calls_extension((Node *) planned, NULL);
	return formula;
}

/* The formula of a compiled expression, which may be NULL. */
static Formula
formula_of(const CompiledExpr *compiled)
{
	return compiled ? formula_of_planned(compiled->planned, compiled->scope.time_zone)
					: (Formula){0};
}

/* Appends OIDs that say which values equal a key: 'a' finds 'A' in citext, or by a collation. */
static List *
append_equality(List *equalities, const Var *key)
{
	Oid type = getBaseType(key->vartype);
	bool is_bytewise = !OidIsValid(key->varcollid) || get_collation_isdeterministic(key->varcollid);

	equalities = lappend_oid(equalities, lookup_type_cache(type, TYPECACHE_HASH_PROC)->hash_proc);
	return lappend_oid(equalities, is_bytewise ? InvalidOid : key->varcollid);
}

/* Fills in the link.  Its conditions read the time zone if they have a stable function. */
static void
define_link(Definition *definition, const RulePlan *rule)
{
	const RowFilter *filter = &rule->filter;
	ListCell *cell;

	definition->nhops = list_length(filter->link_signature);
	definition->hops = palloc(definition->nhops * sizeof(Formula));
	foreach (cell, filter->link_signature)
		definition->hops[foreach_current_index(cell)] =
			formula_of_planned(lfirst(cell),
							   contain_mutable_functions(lfirst(cell)) ? filter->time_zone : NULL);
	for (const Link *link = rule->rule->link; link != NULL; link = link->next)
	{
		definition->parents = lappend_oid(definition->parents, link->table);
		foreach (cell, link->key)
			definition->equalities = append_equality(definition->equalities, lfirst(cell));
	}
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
	define_link(definition, rule);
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

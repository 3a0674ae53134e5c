/*
 * expression.c
 *		A rule's expression, ready to be evaluated on a row.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "expression.h"
#include "pinning.h"
#include "rules/rule.h"
#include "rules/vet.h"

/* Leakproof functions raise no error that depends on their arguments. */
static bool
is_silent(Oid function)
{
	return function < FirstGenbkiObjectId && get_func_leakproof(function);
}

/* Plain comparisons, which most filters are, can do without a guard. */
static bool
may_raise(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_OpExpr:
			if (!is_silent(((OpExpr *) node)->opfuncid))
				return true;
			break;
		case T_ScalarArrayOpExpr:
			if (!is_silent(((ScalarArrayOpExpr *) node)->opfuncid))
				return true;
			break;
		case T_Var:
		case T_Const:
			return false;
		case T_BoolExpr:
		case T_BooleanTest:
		case T_List:
		case T_NullTest:
		case T_RelabelType:
			break;
		default:
			return true;
	}
	return expression_tree_walker(node, may_raise, arg);
}

/* Planning evaluates constant parts, so it runs under the same settings. */
static Expr *
plan_pinned(Expr *expr)
{
	int settings_level = pinning_pin_all();

	expr = vet_and_plan(expr);
	pinning_restore_all(settings_level);
	return expr;
}

void
expression_compile(Expression *expression, Expr *expr, ExprContext *context)
{
	*expression = (Expression){.context = context};
	get_typlenbyval(exprType((Node *) expr), &expression->length, &expression->by_value);
	if (!IsA(expr, Var))
		expr = plan_pinned(expr);
	expression->planned = expr;
	expression->inputs = rule_inputs(expr);

	if (IsA(expr, Var))
	{
		expression->attnum = ((Var *) expr)->varattno;
		return;
	}
	expression->may_raise = may_raise((Node *) expr, NULL);
	expr = copyObject(expr);
	convert_saop_to_hashed_saop((Node *) expr);
	expression->state = ExecInitExpr(expr, NULL);
}

/* The columns that it reads and that the new row has only TOAST pointers for. */
Bitmapset *
expression_unknown_inputs(const Expression *expression, const Change *change)
{
	Bitmapset *unknown = NULL;

	if (likely(change->toast == NULL))
		return NULL;
	for (int attnum = -1; (attnum = bms_next_member(expression->inputs, attnum)) >= 0;)
		if (change->toast[attnum - 1] == CELL_UNKNOWN)
			unknown = bms_add_member(unknown, attnum);
	return unknown;
}

/* By image, because a copy can tell 1.0 from 1.00. */
bool
expression_same_result(const Expression *expression, Cell a, Cell b)
{
	if (a.state == CELL_UNKNOWN || b.state == CELL_UNKNOWN)
		return false;
	if (a.state == CELL_NULL || b.state == CELL_NULL)
		return a.state == b.state;
	return datum_image_eq(a.value, b.value, expression->by_value, expression->length);
}

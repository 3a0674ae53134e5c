/*
 * expr_simplify.c
 *		Turns an analyzed expression into the form that is evaluated.
 *
 * Every expression comes through here, whether from an option, a view or a
 * publication.  It is checked, its SQL functions are inlined, and its constant
 * parts are evaluated in the rule's time zone.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "base/fixed_gucs.h"
#include "base/time_zone.h"
#include "expr/expr_inline.h"
#include "expr/expr_safety.h"
#include "expr/expr_simplify.h"
#include "lookup/invalidation.h"

typedef struct PlanningState
{
	Expr *expr;
	ExprNeeds needs; /* of the planned expression */
} PlanningState;

/* A tree walker that stops at anything but a constant. */
static bool
is_not_constant(Node *node, void *arg)
{
	if (node != NULL && IsA(node, List))
		return expression_tree_walker(node, is_not_constant, arg);
	if (node == NULL || !IsA(node, Const))
		return node != NULL;

	/* Its text may become part of the plan, and an enum's label can be renamed. */
	if (((Const *) node)->consttype >= FirstNormalObjectId)
		inval_depend_on_overloads();
	return false;
}

/*
 * Evaluates the calls on constants that the planner left because they are
 * stable.  Those that passed the safety check depend only on what we have fixed.
 */
static Node *
fold_stable_calls(Node *node, void *changed)
{
	if (node == NULL)
		return NULL;
	node = expression_tree_mutator(node, fold_stable_calls, changed);
	if (!(IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, CoerceViaIO)) ||
		expression_tree_walker(node, is_not_constant, NULL))
		return node;

	*(bool *) changed = true;
	return (
		Node *) evaluate_expr((Expr *) node, exprType(node), exprTypmod(node), exprCollation(node));
}

/* Folds constants until none is left; a callback for eval_scope_run(). */
static void
plan_expression(void *arg)
{
	PlanningState *state = arg;
	bool changed;

	do
	{
		changed = false;
		state->expr = expression_planner(state->expr);
		state->needs = expr_check_planned(state->expr);
		state->expr = (Expr *) fold_stable_calls((Node *) state->expr, &changed);
	} while (changed);
}

/* As expr_simplify(), and also tells in what scope the result must be evaluated. */
Expr *
expr_simplify_with_scope(Expr *expr, const Options *options, EvalScope *scope)
{
	pg_tz *zone = options->time_zone ? options->time_zone : time_zone_utc();
	pg_tz *session_zone;
	PlanningState state;
	ExprNeeds needs;
	int settings_level;

	*scope = (EvalScope){0};
	if (expr == NULL || IsA(expr, Var))
	{
		(void) expr_check_safety(NULL, (Node *) expr);
		return expr;
	}

	session_zone = options->time_zone ? NULL : time_zone_of_session();
	settings_level = fixed_gucs_push();
	needs = expr_check_safety(NULL, (Node *) expr);
	if (needs.time_zone && session_zone != NULL)
		time_zone_warn_unspecified(session_zone);

	state.expr = expr_inline_functions(expr, options);
	eval_scope_run(&(EvalScope){zone, needs.restriction, needs.rowtypes}, plan_expression, &state);
	fixed_gucs_pop(settings_level);

	scope->time_zone = state.needs.time_zone || state.needs.abbreviations ? zone : NULL;
	scope->restricted = state.needs.restriction;
	scope->rowtypes = needs.rowtypes; /* a folded constant can hide some */
	return state.expr;
}

/*
 * Returns the checked, inlined and constant-folded form of an expression, or
 * raises an error if it is unsafe.  The input, which may be NULL, is not changed.
 */
Expr *
expr_simplify(Expr *expr, const Options *options)
{
	EvalScope scope;

	return expr_simplify_with_scope(expr, options, &scope);
}

/*
 * expr_eval.c
 *		A rule's expression, ready to be evaluated on a row.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "base/fixed_gucs.h"
#include "expr/expr_eval.h"
#include "expr/expr_safety.h"
#include "expr/expr_vars.h"

/* It lasts as long as the current memory context; results go into "row_context". */
EvalContext *
eval_context_create(const Options *options, MemoryContext row_context)
{
	EvalContext *context = palloc0(sizeof(EvalContext));

	NodeSetTag(&context->econtext, T_ExprContext);
	context->econtext.ecxt_per_query_memory = CurrentMemoryContext;
	context->econtext.ecxt_per_tuple_memory = row_context;
	context->options = options;
	return context;
}

/* Leakproof functions raise no error that depends on their arguments. */
static bool
is_silent(Oid function, Oid collation, List *args)
{
	/* Except that a comparison between conflicting collations always fails. */
	if (!OidIsValid(collation) && type_is_collatable(exprType(linitial(args))))
		return false;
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
			if (!is_silent(((OpExpr *) node)->opfuncid,
						   ((OpExpr *) node)->inputcollid,
						   ((OpExpr *) node)->args))
				return true;
			break;
		case T_ScalarArrayOpExpr:
			if (!is_silent(((ScalarArrayOpExpr *) node)->opfuncid,
						   ((ScalarArrayOpExpr *) node)->inputcollid,
						   ((ScalarArrayOpExpr *) node)->args))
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

/* The commonest filter needs no interpreter.  A silent operator never gives NULL. */
static void
prepare_comparison(CompiledExpr *expression)
{
	OpExpr *comparison = (OpExpr *) expression->planned;
	FmgrInfo *function;
	Const *constant;
	Var *column;

	if (expression->may_raise || !IsA(comparison, OpExpr) || list_length(comparison->args) != 2)
		return;
	column = linitial(comparison->args);
	constant = lsecond(comparison->args);
	if (!IsA(column, Var) || !IsA(constant, Const) || constant->constisnull ||
		!func_strict(comparison->opfuncid))
		return;

	function = palloc(sizeof(FmgrInfo));
	fmgr_info(comparison->opfuncid, function);
	fmgr_info_set_expr((Node *) comparison, function);
	expression->compared = column->varattno;
	expression->comparison = palloc0(SizeForFunctionCallInfo(2));
	InitFunctionCallInfoData(*expression->comparison,
							 function,
							 2,
							 comparison->inputcollid,
							 NULL,
							 NULL);
	expression->comparison->args[1].value = constant->constvalue;
}

static void
compile(CompiledExpr *expression, Expr *expr, EvalContext *context, bool is_predicate)
{
	*expression = (CompiledExpr){.context = context};
	get_typlenbyval(exprType((Node *) expr), &expression->length, &expression->by_value);
	expression->planned = expr_check_and_plan(expr);
	expression->inputs = expr_input_columns(expression->planned);
	if (IsA(expression->planned, Var))
	{
		expression->attnum = ((Var *) expression->planned)->varattno;
		return;
	}

	expression->may_raise = may_raise((Node *) expression->planned, NULL);
	expr = copyObject(expression->planned);
	convert_saop_to_hashed_saop((Node *) expr);
	expression->state = is_predicate && is_andclause(expr)
							? ExecInitQual(((BoolExpr *) expr)->args, NULL)
							: ExecInitExpr(expr, NULL);
	prepare_comparison(expression); /* after that has checked for EXECUTE */
}

/* Compiling evaluates constant parts, so it runs under the same settings. */
static void
compile_under_fixed_gucs(CompiledExpr *expression, Expr *expr, EvalContext *context,
						 bool is_predicate)
{
	int settings_level = fixed_gucs_push();

	compile(expression, expr, context, is_predicate);
	fixed_gucs_pop(settings_level);
}

void
expr_compile(CompiledExpr *expression, Expr *expr, EvalContext *context)
{
	if (IsA(expr, Var))
		compile(expression, expr, context, false);
	else
		compile_under_fixed_gucs(expression, expr, context, false);
}

/*
 * As in WHERE, and unlike AND, a condition that is NULL ends the evaluation.  So
 * a row that one kind of rule hides cannot make the next one raise an error.
 */
void
expr_compile_predicate(CompiledExpr *expression, Expr *expr, EvalContext *context)
{
	compile_under_fixed_gucs(expression, expr, context, true);
}

/* The columns that it reads and that the new row has only TOAST pointers for. */
Bitmapset *
expr_unknown_inputs(const CompiledExpr *expression, const Change *change)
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
expr_same_result(const CompiledExpr *expression, Cell a, Cell b)
{
	if (a.state == CELL_UNKNOWN || b.state == CELL_UNKNOWN)
		return false;
	if (a.state == CELL_NULL || b.state == CELL_NULL)
		return a.state == b.state;
	return datum_image_eq(a.value, b.value, expression->by_value, expression->length);
}

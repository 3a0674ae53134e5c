/*
 * expr_inline.c
 *		Replaces calls of SQL functions by their bodies.
 *
 * No SQL function can be executed while decoding, but one that is a single
 * expression can be inlined, and then checked like the rest of the rule.  What
 * counts is the body, so the declared volatility does not matter.
 *
 * The planner's inlining will not do.  It analyzes the body before anyone has
 * checked it, which locks the tables named there; it executes a function whose
 * arguments are constant; and it gives up where inlining would not pay.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "expr/expr_inline.h"
#include "expr/expr_vars.h"
#include "expr/function_body.h"
#include "lookup/invalidation.h"

/*
 * A body that uses an argument twice doubles the expression at each level of
 * nesting, so we limit the nodes that inlining makes.  Parsing a body takes
 * about as much memory as NODES_PER_CALL of them.
 */
#define MAX_NODES 1000000
#define NODES_PER_CALL 100

typedef struct InlineContext
{
	const Options *options;
	List *active; /* OIDs of the functions being inlined, to stop recursion */
	int nodes; /* made so far */
} InlineContext;

typedef struct SubstituteContext
{
	InlineContext *inlining;
	List *args;
	Bitmapset *used; /* numbers of the parameters that were replaced */
} SubstituteContext;

static Node *inline_mutator(Node *node, void *arg);

/* Returns the SQL function that the node calls, or InvalidOid. */
Oid
expr_sql_function(Node *node)
{
	Oid function;
	HeapTuple tuple;
	bool is_sql;

	if (IsA(node, FuncExpr))
		function = ((FuncExpr *) node)->funcid;
	else if (IsA(node, OpExpr))
		function = get_opcode(((OpExpr *) node)->opno);
	else
		return InvalidOid;

	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	is_sql = ((Form_pg_proc) GETSTRUCT(tuple))->prolang == SQLlanguageId;
	ReleaseSysCache(tuple);
	return is_sql ? function : InvalidOid;
}

/* Counts new nodes against the limit. */
static void
count_nodes(InlineContext *context, int count)
{
	CHECK_FOR_INTERRUPTS();
	context->nodes += count;
	if (context->nodes > MAX_NODES)
		ereport(ERROR,
				errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
				errmsg("the rule is too complex"),
				errhint("Nest calls of SQL functions less deeply."));
}

/* Copies a tree, and counts the copy. */
static Node *
copy_mutator(Node *node, void *context)
{
	if (node == NULL)
		return NULL;
	count_nodes(context, 1);
	return expression_tree_mutator(node, copy_mutator, context);
}

/* Replaces each parameter of a body by a copy of the argument. */
static Node *
substitute_mutator(Node *node, void *arg)
{
	SubstituteContext *context = arg;

	if (node == NULL)
		return NULL;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN)
	{
		int number = ((Param *) node)->paramid;

		Assert(number >= 1 && number <= list_length(context->args));
		context->used = bms_add_member(context->used, number);
		return copy_mutator(list_nth(context->args, number - 1), context->inlining);
	}
	count_nodes(context->inlining, 1);
	return expression_tree_mutator(node, substitute_mutator, context);
}

/* Does the tree have a CaseTestExpr at all? */
static bool
contains_case_test(Node *node, void *arg)
{
	return node != NULL &&
		   (IsA(node, CaseTestExpr) || expression_tree_walker(node, contains_case_test, arg));
}

/* Does it have one whose value comes from a node outside the tree? */
static bool
contains_free_case_test(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, CaseExpr) && ((CaseExpr *) node)->arg != NULL)
		return contains_free_case_test((Node *) ((CaseExpr *) node)->arg, arg);
	if (IsA(node, ArrayCoerceExpr))
		return contains_free_case_test((Node *) ((ArrayCoerceExpr *) node)->arg, arg);
	return IsA(node, CaseTestExpr) || expression_tree_walker(node, contains_free_case_test, arg);
}

/* Builds CASE WHEN no argument is null THEN body END, which is what STRICT means. */
static Node *
make_strict(InlineContext *context, Node *body, List *args)
{
	CaseExpr *result = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);
	List *tests = NIL;
	ListCell *cell;

	foreach (cell, args)
	{
		NullTest *test = makeNode(NullTest);

		test->arg = (Expr *) copy_mutator(lfirst(cell), context);
		test->nulltesttype = IS_NOT_NULL;
		test->location = -1;
		tests = lappend(tests, test);
	}
	when->expr = make_ands_explicit(tests);
	when->result = (Expr *) body;
	when->location = -1;

	result->casetype = exprType(body);
	result->casecollid = exprCollation(body);
	result->args = list_make1(when);
	result->defresult = (Expr *) makeNullConst(result->casetype, -1, result->casecollid);
	result->location = -1;
	return (Node *) result;
}

/* Raises the error that calling the function without EXECUTE would. */
static void
check_execute_privilege(Oid function)
{
	if (!DatumGetBool(OidFunctionCall2(F_HAS_FUNCTION_PRIVILEGE_OID_TEXT,
									   ObjectIdGetDatum(function),
									   CStringGetTextDatum("EXECUTE"))))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
}

/* Puts a call's arguments into the function's body. */
static Node *
apply_body(InlineContext *context, const FuncExpr *call, Node *body, bool strict)
{
	SubstituteContext substitution = {.inlining = context, .args = call->args};
	Node *result = substitute_mutator(body, &substitution);

	/* A body that is strict by itself stays bare, so that an index can match it. */
	if (strict && call->args != NIL &&
		(bms_num_members(substitution.used) < list_length(call->args) ||
		 contain_nonstrict_functions(body)))
		result = make_strict(context, result, call->args);
	return (Node *) expr_with_collation((Expr *) result, call->funccollid);
}

/* Returns the expansion of a call, or NULL if the function cannot be inlined. */
static Node *
inline_call(InlineContext *context, FuncExpr *call, HeapTuple function)
{
	Node *body;

	count_nodes(context, NODES_PER_CALL);
	inval_depend_on_function(call->funcid);
	if (context->options != NULL)
		check_execute_privilege(call->funcid);

	call->args = expand_function_arguments(call->args, false, call->funcresulttype, function);
	body = function_body_parse(function, call, context->options);
	if (body == NULL)
		return NULL;

	context->active = lappend_oid(context->active, call->funcid);
	body = inline_mutator(body, context);
	context->active = list_delete_last(context->active);

	/* A CASE in the body would capture the placeholder of a CASE around the call. */
	if (contains_case_test(body, NULL) && contains_free_case_test((Node *) call->args, NULL))
		return NULL;

	call->args = (List *) inline_mutator((Node *) call->args, context);
	return apply_body(context, call, body, ((Form_pg_proc) GETSTRUCT(function))->proisstrict);
}

/* Returns a FuncExpr or OpExpr as a new FuncExpr, which shares its arguments. */
static FuncExpr *
as_function_call(Node *node, Oid function)
{
	List *args = IsA(node, FuncExpr) ? ((FuncExpr *) node)->args : ((OpExpr *) node)->args;

	return makeFuncExpr(function,
						exprType(node),
						list_copy(args),
						exprCollation(node),
						exprInputCollation(node),
						COERCE_EXPLICIT_CALL);
}

/* The tree mutator.  A call that it cannot inline stays, for expr_safety.c to refuse. */
static Node *
inline_mutator(Node *node, void *arg)
{
	InlineContext *context = arg;
	Oid function;
	HeapTuple tuple;
	Node *inlined;

	if (node == NULL)
		return NULL;
	check_stack_depth();
	function = expr_sql_function(node);
	if (!OidIsValid(function) || list_member_oid(context->active, function))
		return expression_tree_mutator(node, inline_mutator, context);

	tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	inlined = inline_call(context, as_function_call(node, function), tuple);
	return inlined != NULL ? inlined : node;
}

/*
 * Returns the expression with its SQL functions inlined, and records that the
 * stream depends on them.  No function is executed, and the result has yet to
 * be checked.  "options" is NULL if it will only be checked and not evaluated.
 */
Expr *
expr_inline_functions(Expr *expr, const Options *options)
{
	InlineContext context = {.options = options};

	return (Expr *) inline_mutator((Node *) expr, &context);
}

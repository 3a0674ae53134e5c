/*
 * expr_safety.c
 *		Decides which expressions are safe to evaluate while decoding.
 *
 * Decoding runs under a historic snapshot in which only the catalogs can be
 * read, and must give the same result each time that it reads the same WAL.
 * So an expression may not run SQL or PL code, lock a table, or depend on the
 * clock or the session.  Node types that are not listed here are refused.
 *
 * Besides the functions that the tree names, we check those that the server
 * looks up as it evaluates: a domain's constraints, casts to json, and the
 * support functions of operator classes.  An SQL function is judged by the
 * expression that expr_inline.c puts in its place.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "expr/expr_inline.h"
#include "expr/expr_safety.h"
#include "expr/function_safety.h"
#include "lookup/rowtype_cache.h"
#include "lookup/type_components.h"

/* What the walker does at a call of an SQL function. */
typedef enum SqlCalls
{
	SQL_CALLS_INLINE, /* check what it expands to */
	SQL_CALLS_SKIP, /* check only its arguments; an enclosing call is being expanded */
	SQL_CALLS_REFUSE, /* whatever could be inlined has been */
} SqlCalls;

/* Each level of the walk has its own copy. */
typedef struct SafetyContext
{
	ParseState *pstate;
	int location; /* of the nearest enclosing node that has one */
	bool outside_text; /* the nodes come from the catalogs, so keep "location" */
	bool in_domain_check;
	bool planned;
	SqlCalls sql_calls;
	ExprNeeds *needs; /* the result, shared by all levels */
} SafetyContext;

static bool check_node(Node *node, void *arg);
static void check_function(const SafetyContext *context, Oid function, List *args);

/* Raises the error for something that a rule may not contain. */
void
expr_refuse(ParseState *pstate, int location, const char *construct, const char *hint)
{
	bool located = pstate != NULL && pstate->p_sourcetext != NULL && location >= 0;

	ereport(ERROR,
			errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s is not allowed in a rule", construct),
			located ? errdetail("It is at character %d of the rule.",
								pg_mbstrlen_with_len(pstate->p_sourcetext, location) + 1)
					: 0,
			errhint("%s", hint),
			parser_errposition(pstate, location));
}

/* Refuses the current node, or the domain whose constraint it is part of. */
static void
refuse(const SafetyContext *context, const char *construct, const char *hint)
{
	if (context->in_domain_check)
		expr_refuse(context->pstate,
					context->location,
					psprintf("a domain whose CHECK uses %s", construct),
					"Cast to the domain's base type instead.");
	expr_refuse(context->pstate, context->location, construct, hint);
}

/*
 * Checks a type whose values the server may look into, and returns the composite
 * types within it, for rowtypes_call_unlocked().  A table's row type is refused,
 * since it changes with every ALTER TABLE.
 */
List *
expr_check_operand_type(ParseState *pstate, int location, Oid type)
{
	List *rowtypes;
	ListCell *cell;

	if (type < FirstGenbkiObjectId && !OidIsValid(get_typ_typrelid(type)))
		return NIL;
	rowtypes = rowtypes_append(NIL, type);
	foreach (cell, rowtypes)
		if (get_rel_relkind(get_typ_typrelid(lfirst_oid(cell))) != RELKIND_COMPOSITE_TYPE)
			expr_refuse(pstate,
						location,
						psprintf("an expression on row type %s", format_type_be(lfirst_oid(cell))),
						"Output the column as it is, or declare its type with CREATE TYPE.");
	return rowtypes;
}

/* Checks the type of a value within the expression, and notes its composite types. */
static void
check_operand_type(const SafetyContext *context, Oid type)
{
	context->needs->rowtypes =
		list_concat_unique_oid(context->needs->rowtypes,
							   expr_check_operand_type(context->pstate, context->location, type));
}

/* Checks the cast that to_json() and its kin would find for a user's type. */
static void
check_json_cast(const SafetyContext *context, Oid type)
{
	Oid function;

	if (type >= FirstNormalObjectId &&
		find_coercion_pathway(JSONOID, type, COERCION_EXPLICIT, &function) == COERCION_PATH_FUNC)
		check_function(context, function, NIL);
}

/*
 * Checks a value that is converted to text or JSON.  Output functions are all
 * written in C, and the fixed settings make most of them constant.
 */
static void
check_output(const SafetyContext *context, Node *value, FunctionDependency how)
{
	Oid type = exprType(value);
	ListCell *cell;

	if (IsA(value, RowExpr))
	{
		check_stack_depth();
		foreach (cell, ((RowExpr *) value)->args)
			check_output(context, lfirst(cell), how);
		return;
	}

	if (type == RECORDOID || type == RECORDARRAYOID || type_output_depends_on_session(type))
		refuse(context,
			   psprintf("converting type %s to text", format_type_be(type)),
			   "Output the value as it is.");
	if (type_contains(type, TIMESTAMPTZOID))
		context->needs->time_zone = true;
	if (how == DEPENDS_ON_JSON_OUTPUT)
		foreach (cell, type_components(type))
			check_json_cast(context, lfirst_oid(cell));
}

/* Checks functions that the server finds through an operator class. */
static void
check_support_functions(const SafetyContext *context, List *functions)
{
	ListCell *cell;

	foreach (cell, functions)
		if (lfirst_oid(cell) >= FirstNormalObjectId)
			check_function(context, lfirst_oid(cell), NIL);
}

/* Checks the functions that would compare or hash these values. */
static void
check_comparators(const SafetyContext *context, List *values)
{
	ListCell *cell;

	foreach (cell, values)
		check_support_functions(context, type_comparators(exprType(lfirst(cell))));
}

/* Might the function take the name of a zone, as AT TIME ZONE does? */
static bool
may_take_zone_name(Oid function, List *args)
{
	bool takes_text = false;
	bool takes_time = false;
	ListCell *cell;

	foreach (cell, args)
	{
		Oid type = getBaseType(exprType(lfirst(cell)));

		takes_text |= type == TEXTOID;
		takes_time |= TypeCategory(type) == TYPCATEGORY_DATETIME;
	}
	return takes_text && (takes_time || get_func_rettype(function) == DATEOID);
}

/* Checks a function, and the further functions that it would call. */
static void
check_function(const SafetyContext *context, Oid function, List *args)
{
	FunctionSafety safety = function_safety(function, args);
	ListCell *cell;

	if (safety.refused_as != NULL)
		refuse(context,
			   psprintf("%s %s", safety.refused_as, format_procedure(function)),
			   safety.hint);

	context->needs->restriction |= function >= FirstNormalObjectId;
	context->needs->time_zone |= safety.dependency == DEPENDS_ON_TIME_ZONE;
	context->needs->abbreviations |= may_take_zone_name(function, args);

	if (safety.dependency == DEPENDS_ON_TEXT_OUTPUT || safety.dependency == DEPENDS_ON_JSON_OUTPUT)
		foreach (cell, args)
			check_output(context, lfirst(cell), safety.dependency);
	else if (safety.polymorphic)
		check_comparators(context, args);
	(void) check_node(safety.default_args, unconstify(SafetyContext *, context));
}

/* Checks the constraints of a domain, as they are stored or as they are planned. */
static void
check_constraints(const SafetyContext *context, Node *constraints, SqlCalls sql_calls)
{
	SafetyContext inner = *context;

	inner.outside_text = true;
	inner.in_domain_check = true;
	inner.planned = sql_calls == SQL_CALLS_REFUSE;
	inner.sql_calls = sql_calls;
	(void) check_node(constraints, &inner);
}

/* Checks a coercion to a domain, whose constraints the type cache plans by itself. */
static void
check_domain(const SafetyContext *context, Oid type)
{
	Expr *constraints = (Expr *) type_domain_checks(type);

	if (constraints == NULL)
		return;
	check_constraints(context, (Node *) constraints, SQL_CALLS_INLINE);
	if (context->planned)
		check_constraints(context, (Node *) expression_planner(constraints), SQL_CALLS_REFUSE);
}

/* Checks what a type's input function runs: domain constraints and range comparisons. */
static void
check_input(const SafetyContext *context, Oid type)
{
	ListCell *cell;

	check_operand_type(context, type);
	foreach (cell, type_components(type))
	{
		check_domain(context, lfirst_oid(cell));
		if (type_is_range(lfirst_oid(cell)))
			check_support_functions(context, type_comparators(lfirst_oid(cell)));
	}
}

/* Checks a type's input function.  This must precede its call on a literal. */
ExprNeeds
expr_check_input_type(ParseState *pstate, int location, Oid type)
{
	ExprNeeds needs = {0};
	SafetyContext context = {.pstate = pstate, .location = location, .needs = &needs};

	check_input(&context, type);
	return needs;
}

/*
 * Checks an input function that runs for each row.  It plans the constraints of
 * domains only then, when not even a built-in SQL function can be executed.
 */
static void
check_input_per_row(const SafetyContext *context, Oid type)
{
	ListCell *cell;

	check_input(context, type);
	foreach (cell, type_components(type))
		check_constraints(context, (Node *) type_domain_checks(lfirst_oid(cell)), SQL_CALLS_REFUSE);
}

/* Checks a call, and what it takes to build its result. */
static void
check_call(const SafetyContext *context, Oid function, List *args, Oid result)
{
	check_function(context, function, args);

	/* An extension may fill a row from text, as hstore's populate_record() does. */
	if (function >= FirstNormalObjectId)
		check_input_per_row(context, result);

	/* A range's constructor compares its bounds. */
	if (type_is_range(result))
		check_support_functions(context, type_comparators(result));
}

/* Checks an operator with its hash functions, which long IN lists and the filter index use. */
static void
check_operator(const SafetyContext *context, Oid opno, List *args, Oid result)
{
	RegProcedure left;
	RegProcedure right;

	check_call(context, get_opcode(opno), args, result);
	if (get_op_hash_functions(opno, &left, &right))
		check_support_functions(context, list_make2_oid(left, right));
}

/*
 * Checks a cast through text.  A row's text could say 'now', so the input
 * function must be immutable; that of interval depends only on IntervalStyle.
 */
static void
check_io_cast(const SafetyContext *context, CoerceViaIO *cast)
{
	ListCell *cell;

	check_output(context, (Node *) cast->arg, DEPENDS_ON_TEXT_OUTPUT);
	check_input_per_row(context, cast->resulttype);
	foreach (cell, type_components(cast->resulttype))
	{
		Oid type = lfirst_oid(cell);
		Oid input;
		Oid parameter;

		if (get_typtype(type) != TYPTYPE_BASE || type_is_array(type) || type == INTERVALOID)
			continue;
		getTypeInputInfo(type, &input, &parameter);
		context->needs->restriction |= input >= FirstNormalObjectId;
		if (func_volatile(input) != PROVOLATILE_IMMUTABLE)
			refuse(
				context,
				psprintf("a cast from text to %s", format_type_be(type)),
				TypeCategory(type) == TYPCATEGORY_DATETIME
					? "Use to_date() or to_timestamp() with a pattern, as in to_date(born, 'YYYY-MM-DD')."
					: "Store the value in a column of that type, or keep it as text.");
	}
}

/* Checks a comparison such as (a, b) < (1, 2), which runs btree support functions. */
static void
check_row_comparison(const SafetyContext *context, RowCompareExpr *comparison)
{
	ListCell *cell;

	foreach (cell, comparison->opnos)
		check_function(context, get_opcode(lfirst_oid(cell)), NIL);
	foreach (cell, comparison->opfamilies)
		check_support_functions(context, opfamily_functions(NIL, lfirst_oid(cell)));
	check_comparators(context, comparison->largs);
}

/* Refuses a node of a type that is not allowed. */
static void
refuse_node(const SafetyContext *context, Node *node)
{
	switch (nodeTag(node))
	{
		case T_Aggref:
			refuse(context,
				   psprintf("aggregate function %s", format_procedure(((Aggref *) node)->aggfnoid)),
				   "Stream the rows, and aggregate them in the copy.");
			break;
		case T_SubLink:
			refuse(context, "a subquery", SUBQUERY_HINT);
			break;
		case T_SQLValueFunction:
			refuse(context,
				   "a session value such as CURRENT_DATE or CURRENT_USER",
				   "Use a constant, or store the value in a column.");
			break;
		default:
			refuse(context,
				   "this kind of expression",
				   "Use columns, constants, operators and immutable functions.");
	}
}

/* Checks a node without its children. */
static void
check_node_alone(const SafetyContext *context, Node *node)
{
	switch (nodeTag(node))
	{
		case T_Var:
			if (((Var *) node)->varattno <= 0)
				refuse(context,
					   ((Var *) node)->varattno == 0 ? "a whole-row reference" : "a system column",
					   "Name the table's own columns.");
			break;
		case T_FuncExpr:
			check_call(context,
					   ((FuncExpr *) node)->funcid,
					   ((FuncExpr *) node)->args,
					   exprType(node));
			break;
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			check_operator(context,
						   ((OpExpr *) node)->opno,
						   ((OpExpr *) node)->args,
						   exprType(node));
			break;
		case T_ScalarArrayOpExpr:
			check_operator(context,
						   ((ScalarArrayOpExpr *) node)->opno,
						   ((ScalarArrayOpExpr *) node)->args,
						   BOOLOID);
			break;
		case T_MinMaxExpr:
			check_comparators(context, ((MinMaxExpr *) node)->args);
			break;
		case T_RowExpr:
			/* Whoever compares an anonymous row cannot tell from its type what is in it. */
			if (((RowExpr *) node)->row_typeid == RECORDOID)
				check_comparators(context, ((RowExpr *) node)->args);
			break;
		case T_RowCompareExpr:
			check_row_comparison(context, (RowCompareExpr *) node);
			break;
		case T_CoerceViaIO:
			check_io_cast(context, (CoerceViaIO *) node);
			break;
		case T_CoerceToDomain:
			check_domain(context, ((CoerceToDomain *) node)->resulttype);
			break;
		case T_ArrayCoerceExpr:
		case T_ArrayExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_CoerceToDomainValue:
		case T_CollateExpr:
		case T_Const:
		case T_FieldSelect:
		case T_NamedArgExpr:
		case T_NullTest:
		case T_RelabelType:
		case T_SubscriptingRef:
			break;
		default:
			refuse_node(context, node);
	}
}

/* An error context callback that names the SQL function being checked. */
static void
name_function_in_error(void *name)
{
	errcontext("SQL function %s", (const char *) name);
}

/* Checks a call of an SQL function: its arguments as written, and then its expansion. */
static void
check_sql_call(const SafetyContext *context, Node *call, Oid function)
{
	SafetyContext inner = *context;
	ErrorContextCallback callback = {.previous = error_context_stack,
									 .callback = name_function_in_error};

	/* The type cache would plan a constraint without us, and so analyze the body. */
	if (context->in_domain_check && function >= FirstGenbkiObjectId)
		check_function(context, function, NIL);

	inner.sql_calls = SQL_CALLS_SKIP;
	(void) expression_tree_walker(call, check_node, &inner);
	if (context->sql_calls == SQL_CALLS_SKIP)
		return;

	callback.arg = format_procedure(function);
	error_context_stack = &callback;
	inner.sql_calls = SQL_CALLS_REFUSE;
	inner.outside_text = true;
	(void) check_node((Node *) expr_inline_functions((Expr *) call, NULL), &inner);
	error_context_stack = callback.previous;
}

/* Returns where an error should point.  For an operator exprLocation() gives its operand. */
static int
error_location(const Node *node)
{
	int location = -1;

	if (IsA(node, FuncExpr))
		location = ((const FuncExpr *) node)->location;
	else if (IsA(node, OpExpr))
		location = ((const OpExpr *) node)->location;
	else if (IsA(node, SubLink))
		location = ((const SubLink *) node)->location;
	return location >= 0 ? location : exprLocation(node);
}

/* The tree walker.  It raises an error or returns false. */
static bool
check_node(Node *node, void *arg)
{
	SafetyContext context = *(SafetyContext *) arg;
	Oid sql_function;
	bool operands_first;

	if (node == NULL || IsA(node, List))
		return expression_tree_walker(node, check_node, &context);
	CHECK_FOR_INTERRUPTS();
	if (context.pstate != NULL && !context.outside_text && error_location(node) >= 0)
		context.location = error_location(node);

	sql_function = context.sql_calls != SQL_CALLS_REFUSE ? expr_sql_function(node) : InvalidOid;
	if (OidIsValid(sql_function))
	{
		check_sql_call(&context, node, sql_function);
		return false;
	}

	/* In now() - interval '1 day' it is now() that should be named. */
	operands_first = IsA(node, OpExpr);
	if (operands_first)
		(void) expression_tree_walker(node, check_node, &context);
	check_node_alone(&context, node);
	check_operand_type(&context, exprType(node));
	return !operands_first && expression_tree_walker(node, check_node, &context);
}

/* Checks a whole expression. */
static ExprNeeds
check_tree(ParseState *pstate, Node *expr, bool planned)
{
	ExprNeeds needs = {0};
	SafetyContext context = {
		.pstate = pstate,
		.location = -1,
		.planned = planned,
		.sql_calls = planned ? SQL_CALLS_REFUSE : SQL_CALLS_INLINE,
		.needs = &needs,
	};

	/*
	 * A bare column is not looked into, and nor is a NULL in its place, so it may be of
	 * any type.
	 */
	if (expr != NULL && (IsA(expr, Var) || (IsA(expr, Const) && ((Const *) expr)->constisnull)))
		check_node_alone(&context, expr);
	else
		(void) check_node(expr, &context);
	return needs;
}

/* Refuses an unsafe expression.  This must precede planning, which runs functions. */
ExprNeeds
expr_check_safety(ParseState *pstate, Node *expr)
{
	return check_tree(pstate, expr, false);
}

/* Checks again after planning, which can bring in other functions, such as a negator's. */
ExprNeeds
expr_check_planned(Expr *expr)
{
	return check_tree(NULL, (Node *) expr, true);
}

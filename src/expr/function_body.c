/*
 * function_body.c
 *		Reads the body of an SQL function as one expression, taking no lock.
 *
 * A body is stored either analyzed (RETURN, BEGIN ATOMIC) or as a string.  A
 * string goes through the same parser as a rule, with the function's parameters
 * in place of columns.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/functions.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "expr/expr_parse.h"
#include "expr/function_body.h"
#include "expr/search_path.h"
#include "lookup/rowtype_cache.h"

/* Returns the expression of a stored body that is RETURN x or SELECT x, else NULL. */
static Node *
stored_expression(Node *body)
{
	Query *query;

	/* BEGIN ATOMIC gives a list that holds the list of statements. */
	while (body != NULL && IsA(body, List))
		body = list_length((List *) body) == 1 ? linitial((List *) body) : NULL;
	if (body == NULL)
		return NULL;

	query = castNode(Query, body);
	if (query->commandType != CMD_SELECT || list_length(query->targetList) != 1 ||
		query->rtable != NIL || query->cteList != NIL || query->jointree->quals != NULL ||
		query->groupClause != NIL || query->groupingSets != NIL || query->havingQual != NULL ||
		query->limitCount != NULL || query->limitOffset != NULL)
		return NULL;
	return (Node *) linitial_node(TargetEntry, query->targetList)->expr;
}

/* Returns the raw expression of a body that is SELECT x, else NULL. */
static Node *
raw_expression(List *statements)
{
	SelectStmt *select;

	if (list_length(statements) != 1)
		return NULL;
	select = (SelectStmt *) linitial_node(RawStmt, statements)->stmt;
	if (!IsA(select, SelectStmt) || list_length(select->targetList) != 1 ||
		select->fromClause != NIL || select->withClause != NULL || select->whereClause != NULL ||
		select->groupClause != NIL || select->havingClause != NULL || select->limitCount != NULL ||
		select->limitOffset != NULL || select->intoClause != NULL || select->sortClause != NIL ||
		select->distinctClause != NIL)
		return NULL;
	return linitial_node(ResTarget, select->targetList)->val;
}

/*
 * Reads the function's SET clauses.  Returns false if one sets anything but
 * search_path, which alone has done its work once the body is analyzed.
 */
static bool
read_set_clauses(HeapTuple function, const char **search_path)
{
	static const char prefix[] = "search_path=";
	bool isnull;
	Datum clauses = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &isnull);
	ArrayIterator iterator;
	Datum clause;

	*search_path = NULL;
	if (isnull)
		return true;
	iterator = array_create_iterator(DatumGetArrayTypeP(clauses), 0, NULL);
	while (array_iterate(iterator, &clause, &isnull))
	{
		const char *setting = isnull ? "" : TextDatumGetCString(clause);

		if (strncmp(setting, prefix, strlen(prefix)) != 0)
			return false;
		*search_path = setting + strlen(prefix);
	}
	return true;
}

/* Analyzes a body that is stored as a string; returns NULL unless it is one expression. */
static Node *
parse_source(HeapTuple function, FuncExpr *call, const char *search_path, const Options *options)
{
	SQLFunctionParseInfoPtr info =
		prepare_sql_fn_parse_info(function, (Node *) call, call->inputcollid);
	bool isnull;
	Datum source = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &isnull);
	ExprParser parser;
	Node *body;

	Assert(!isnull);
	expr_parse_begin_function(&parser, options, info, TextDatumGetCString(source));
	if (search_path != NULL)
		search_path_set(search_path);
	else
	{
		search_path_add_schema(((Form_pg_proc) GETSTRUCT(function))->pronamespace);
		for (int i = 0; i < info->nargs; i++)
			search_path_add_type(NULL, -1, info->argtypes[i]);
	}
	parser.rowtypes = rowtypes_append(NIL, call->funcresulttype);
	for (int i = 0; i < info->nargs; i++)
		parser.rowtypes = rowtypes_append(parser.rowtypes, info->argtypes[i]);

	body = raw_expression(expr_parse_raw(&parser, RAW_PARSE_DEFAULT));
	if (body != NULL)
		body = (Node *) expr_parse_result(&parser, body, call->funcresulttype);
	expr_parse_end(&parser);
	return body;
}

/*
 * Returns the function's body as an expression of the call's result type, with
 * Params for the arguments, or NULL if it is anything else.  The call's
 * arguments must be complete and in order.  The result has not been checked.
 */
Node *
function_body_parse(HeapTuple function, FuncExpr *call, const Options *options)
{
	const char *search_path;
	bool isnull;
	Datum stored = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosqlbody, &isnull);
	Node *body;

	if (((Form_pg_proc) GETSTRUCT(function))->proretset || call->funcresulttype == RECORDOID ||
		call->funcresulttype == VOIDOID || !read_set_clauses(function, &search_path))
		return NULL;
	if (isnull)
		return parse_source(function, call, search_path, options);

	body = stored_expression(stringToNode(TextDatumGetCString(stored)));
	if (body == NULL)
		return NULL;
	return coerce_to_target_type(NULL,
								 body,
								 exprType(body),
								 call->funcresulttype,
								 -1,
								 COERCION_ASSIGNMENT,
								 COERCE_IMPLICIT_CAST,
								 -1);
}

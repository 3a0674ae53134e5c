/*
 * source_row_filter.c
 *		The "row-filter" option as a rule source.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "expr/expr_parse.h"
#include "expr/expr_safety.h"
#include "rules/source_row_filter.h"

struct RowFilterSource
{
	const char *text;
	Node *raw;
};

RowFilterSource *
row_filter_source_create(const char *text, ParseEnv *env)
{
	RowFilterSource *predicate = palloc(sizeof(RowFilterSource));
	ExprParser parser;
	SelectStmt *select;
	ResTarget *target;

	/* This mode reads a SELECT without its keyword, and never a second one. */
	expr_parse_begin(&parser, env, "row-filter", text);
	select =
		castNode(SelectStmt,
				 linitial_node(RawStmt, expr_parse_raw(&parser, RAW_PARSE_PLPGSQL_EXPR))->stmt);
	expr_parse_refuse_clauses(&parser, select);
	target = list_length(select->targetList) == 1 ? linitial(select->targetList) : NULL;
	if (target == NULL || target->name != NULL || select->fromClause != NIL ||
		select->whereClause != NULL)
		ereport(ERROR,
				errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("option \"row-filter\" is not a single predicate"),
				errhint("Write only what would follow WHERE, such as tenant_id = 7."));
	expr_parse_end(&parser);

	predicate->text = text;
	predicate->raw = target->val;
	return predicate;
}

Expr *
row_filter_source_resolve(const RowFilterSource *predicate, Relation relation, ParseEnv *env)
{
	ExprParser parser;
	Expr *filter;

	expr_parse_begin(&parser, env, "row-filter", predicate->text);
	parser.relation = relation;
	filter = expr_parse_predicate(&parser, predicate->raw);
	expr_parse_end(&parser);
	return filter;
}

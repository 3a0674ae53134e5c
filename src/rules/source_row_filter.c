/*
 * source_row_filter.c
 *		The "row-filter" option as a rule source.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "parser/scanner.h"

#include "expr/expr_parse.h"
#include "rules/source_row_filter.h"

struct RowFilterSource
{
	const char *text;
	Node *raw;
};

/*
 * Returns the text without the semicolons that end it, which the grammar for an
 * expression does not take.  Only the scanner can tell them from those in a
 * string or a comment.
 */
static const char *
strip_final_semicolons(const char *text)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner = scanner_init(text, &extra, &ScanKeywords, ScanKeywordTokens);
	core_YYSTYPE value;
	YYLTYPE location;
	int token;
	int end = -1;

	while ((token = core_yylex(&value, &location, scanner)) != 0)
	{
		if (token != ';')
			end = -1;
		else if (end < 0)
			end = location;
	}
	scanner_finish(scanner);
	return end < 0 ? text : pnstrdup(text, end);
}

/* Parses the option's text.  Its names are resolved later, for each table. */
RowFilterSource *
row_filter_source_create(const char *text, ParseEnv *env)
{
	RowFilterSource *predicate = palloc(sizeof(RowFilterSource));
	ExprParser parser;
	SelectStmt *select;
	ResTarget *target;

	expr_parse_begin(&parser, env, "row-filter", text);
	parser.text = strip_final_semicolons(text);

	/* This mode reads a SELECT without its keyword, and never a second one. */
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

/* Returns the filter as a checked expression on a table's columns. */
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

/*
 * source_row_filter.c
 *		The "row-filter" option as a rule source.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "expr/expr_parse.h"
#include "expr/expr_safety.h"
#include "rules/source_row_filter.h"

struct Predicate
{
	const char *text;
	Node *raw;
};

Predicate *
predicate_create(const char *text)
{
	Predicate *predicate = palloc(sizeof(Predicate));
	Analysis analysis;
	SelectStmt *select;
	ResTarget *target;

	/* This mode reads a SELECT without its keyword, and never a second one. */
	analyze_begin(&analysis, "row-filter", text);
	select =
		castNode(SelectStmt,
				 linitial_node(RawStmt, analyze_parse(&analysis, RAW_PARSE_PLPGSQL_EXPR))->stmt);
	analyze_refuse_clauses(&analysis, select);
	target = list_length(select->targetList) == 1 ? linitial(select->targetList) : NULL;
	if (target == NULL || target->name != NULL || select->fromClause != NIL ||
		select->whereClause != NULL)
		ereport(ERROR,
				errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("option \"row-filter\" is not a single predicate"),
				errhint("Write only what would follow WHERE, such as tenant_id = 7."));
	analyze_end(&analysis);

	predicate->text = text;
	predicate->raw = target->val;
	return predicate;
}

Expr *
predicate_resolve(const Predicate *predicate, Relation relation, ColumnPins *pins)
{
	Analysis analysis;
	Expr *filter;

	analyze_begin(&analysis, "row-filter", predicate->text);
	analysis.relation = relation;
	analysis.pins = pins;
	filter = analyze_predicate(&analysis, predicate->raw);
	analyze_end(&analysis);
	return filter;
}

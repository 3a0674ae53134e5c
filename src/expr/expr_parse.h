/*
 * expr_parse.h
 *		Turns the consumer's SQL text into vetted expressions, taking no lock.
 */
#ifndef FILTERDECODE_EXPR_PARSE_H
#define FILTERDECODE_EXPR_PARSE_H

#include "parser/parse_node.h"
#include "parser/parser.h"

#include "lookup/column_binding.h"

/* Lives on the stack, between analyze_begin() and analyze_end(). */
typedef struct Analysis
{
	ParseState *pstate;
	ErrorContextCallback error_context;
	const char *option;
	int settings_level;

	/* The caller sets these before it analyzes an expression. */
	Relation relation;
	const RangeVar *from; /* how the text names the table, or NULL */
	ColumnPins *pins;

	List *literals;
} Analysis;

extern void analyze_begin(Analysis *analysis, const char *option, const char *text);
extern void analyze_end(Analysis *analysis);
extern List *analyze_parse(Analysis *analysis, RawParseMode mode);
extern void analyze_refuse_clauses(Analysis *analysis, const SelectStmt *select);
extern bool analyze_is_star(Analysis *analysis, Node *raw);
extern Expr *analyze_value(Analysis *analysis, Node *raw);
extern Expr *analyze_predicate(Analysis *analysis, Node *raw);

#endif

/*
 * expr_parse.h
 *		Turns the consumer's SQL text into vetted expressions, taking no lock.
 */
#ifndef FILTERDECODE_EXPR_PARSE_H
#define FILTERDECODE_EXPR_PARSE_H

#include "parser/parse_node.h"
#include "parser/parser.h"

#include "base/options.h"
#include "lookup/column_binding.h"

/* What all the texts of one stream are parsed under. */
typedef struct ParseEnv
{
	const Options *options;
	ColumnBindings *bindings;
} ParseEnv;

/* Lives on the stack, between expr_parse_begin() and expr_parse_end(). */
typedef struct ExprParser
{
	ParseEnv *env;
	ParseState *pstate;
	ErrorContextCallback error_context;
	const char *option;
	int settings_level;

	/* The caller sets these before it analyzes an expression. */
	Relation relation;
	const RangeVar *from; /* how the text names the table, or NULL */

	List *literals;
} ExprParser;

extern ParseEnv *parse_env_create(const Options *options);

extern void expr_parse_begin(ExprParser *parser, ParseEnv *env, const char *option,
							 const char *text);
extern void expr_parse_end(ExprParser *parser);
extern List *expr_parse_raw(ExprParser *parser, RawParseMode mode);
extern void expr_parse_refuse_clauses(ExprParser *parser, const SelectStmt *select);
extern bool expr_parse_is_star(ExprParser *parser, Node *raw);
extern Expr *expr_parse_value(ExprParser *parser, Node *raw);
extern Expr *expr_parse_predicate(ExprParser *parser, Node *raw);

#endif

/*
 * expr_parse.h
 *		Turns the consumer's SQL text into checked expressions, taking no lock.
 */
#ifndef FILTERDECODE_EXPR_PARSE_H
#define FILTERDECODE_EXPR_PARSE_H

#include "executor/functions.h"
#include "parser/parse_node.h"
#include "parser/parser.h"

#include "base/options.h"
#include "expr/expr_literal.h"
#include "lookup/name_binding.h"

/* What all the texts of one stream are parsed under. */
typedef struct ParseEnv
{
	const Options *options;
	NameBindings *bindings;
} ParseEnv;

/* Lives on the stack, between expr_parse_begin() and expr_parse_end(). */
typedef struct ExprParser
{
	ParseEnv *env; /* NULL in a function's body */
	ParseState *pstate;
	ErrorContextCallback error_context;
	const char *text;
	const char *option; /* that the text comes from, or NULL in a function's body */
	ParseState *function; /* resolves the parameters in a function's body, else NULL */
	int settings_level;

	/* The caller sets these before it analyzes an expression. */
	Relation relation;
	const RangeVar *from; /* how the text names the table, or NULL */

	LiteralSettings literal_settings;
	List *literals; /* DeferredLiterals */
	List *rowtypes; /* composite types that the parser may look into */
} ExprParser;

extern ParseEnv *parse_env_create(const Options *options);

extern void expr_parse_begin(ExprParser *parser, ParseEnv *env, const char *option,
							 const char *text);
extern void expr_parse_begin_function(ExprParser *parser, const Options *options,
									  SQLFunctionParseInfoPtr function, const char *text);
extern void expr_parse_end(ExprParser *parser);
extern List *expr_parse_raw(ExprParser *parser, RawParseMode mode);
extern void expr_parse_refuse_clauses(ExprParser *parser, const SelectStmt *select);
extern bool expr_parse_is_star(ExprParser *parser, Node *raw);
extern Expr *expr_parse_value(ExprParser *parser, Node *raw);
extern Expr *expr_parse_predicate(ExprParser *parser, Node *raw);
extern Expr *expr_parse_result(ExprParser *parser, Node *raw, Oid type);

#endif

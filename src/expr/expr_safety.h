/*
 * expr_safety.h
 *		Decides which expressions are safe to evaluate while decoding.
 */
#ifndef FILTERDECODE_EXPR_SAFETY_H
#define FILTERDECODE_EXPR_SAFETY_H

#include "nodes/parsenodes.h"
#include "parser/parse_node.h"

/* "pstate" supplies positions in the rule's text, and is NULL without one. */
extern void expr_refuse(ParseState *pstate, int location, const char *construct,
						const char *hint) pg_attribute_cold;
extern void expr_check_safety(ParseState *pstate, Node *expr);
extern void expr_check_literal(ParseState *pstate, int location, Oid type, const char *literal);
extern void expr_check_operand_type(ParseState *pstate, int location, Oid type);
extern Expr *expr_check_and_plan(Expr *expr);

#endif

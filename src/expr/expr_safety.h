/*
 * expr_safety.h
 *		Decides which expressions are safe to evaluate while decoding.
 */
#ifndef FILTERDECODE_EXPR_SAFETY_H
#define FILTERDECODE_EXPR_SAFETY_H

#include "nodes/parsenodes.h"
#include "parser/parse_node.h"

/* "pstate" supplies positions in the rule's text, and is NULL without one. */
extern void vet_refuse(ParseState *pstate, int location, const char *construct,
					   const char *hint) pg_attribute_cold;
extern void vet_expression(ParseState *pstate, Node *expr);
extern void vet_literal(ParseState *pstate, int location, Oid type, const char *literal);
extern void vet_operand_type(ParseState *pstate, int location, Oid type);
extern Expr *vet_and_plan(Expr *expr);

#endif

/*
 * expr_safety.h
 *		Decides which expressions are safe to evaluate while decoding.
 */
#ifndef FILTERDECODE_EXPR_SAFETY_H
#define FILTERDECODE_EXPR_SAFETY_H

#include "nodes/parsenodes.h"
#include "parser/parse_node.h"

#define SUBQUERY_HINT                                                                              \
	"Only a query can have one, along a foreign key: WHERE ... AND order_id IN (SELECT id FROM orders WHERE ...)."

/* What a safe expression needs from its surroundings; see eval_scope.c. */
typedef struct ExprNeeds
{
	bool time_zone; /* its result depends on the current zone */
	bool abbreviations; /* it may look up a zone's abbreviation */
	bool restriction; /* it calls an extension's code */
	List *rowtypes; /* OIDs of the composite types that it handles */
} ExprNeeds;

/* "pstate" supplies positions in the rule's text, and is NULL without one. */
extern void expr_refuse(ParseState *pstate, int location, const char *construct,
						const char *hint) pg_attribute_cold;
extern ExprNeeds expr_check_safety(ParseState *pstate, Node *expr);
extern ExprNeeds expr_check_planned(Expr *expr);
extern ExprNeeds expr_check_input_type(ParseState *pstate, int location, Oid type);
extern List *expr_check_operand_type(ParseState *pstate, int location, Oid type);

#endif

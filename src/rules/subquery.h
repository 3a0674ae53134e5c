/*
 * subquery.h
 *		Reads the IN or EXISTS by which a query follows a link.
 */
#ifndef FILTERDECODE_SUBQUERY_H
#define FILTERDECODE_SUBQUERY_H

#include "rules/link_set.h"

extern void subquery_add_names(ExprParser *parser, LinkSet *links, Node *where);
extern void subquery_resolve_where(ExprParser *parser, LinkSet *links, Node *where, Select *select);

#endif

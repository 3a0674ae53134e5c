/*
 * expr_inline.h
 *		Replaces calls of SQL functions by their bodies.
 */
#ifndef FILTERDECODE_EXPR_INLINE_H
#define FILTERDECODE_EXPR_INLINE_H

#include "nodes/primnodes.h"

#include "base/options.h"

extern Oid expr_sql_function(Node *node);
extern Expr *expr_inline_functions(Expr *expr, const Options *options);

#endif

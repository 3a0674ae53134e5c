/*
 * expr_vars.h
 *		Makes, renumbers and lists the column references in an expression.
 */
#ifndef FILTERDECODE_EXPR_VARS_H
#define FILTERDECODE_EXPR_VARS_H

#include "nodes/primnodes.h"
#include "utils/relcache.h"

/* The varno of every Var in a rule. */
#define RULE_VARNO 1

extern Expr *expr_column_var(Relation relation, AttrNumber attnum);
extern Expr *expr_map_to_leaf(Expr *expr, Oid from, Relation leaf);
extern Expr *expr_expand_virtual(Expr *expr, Relation leaf);
extern Expr *expr_with_collation(Expr *expr, Oid collation);
extern Bitmapset *expr_input_columns(Expr *expr);

#endif

/*
 * expr_simplify.h
 *		Turns an analyzed expression into the form that is evaluated.
 */
#ifndef FILTERDECODE_EXPR_SIMPLIFY_H
#define FILTERDECODE_EXPR_SIMPLIFY_H

#include "nodes/primnodes.h"

#include "base/options.h"
#include "expr/eval_scope.h"

extern Expr *expr_simplify(Expr *expr, const Options *options);
extern Expr *expr_simplify_with_scope(Expr *expr, const Options *options, EvalScope *scope);

#endif

/*
 * mask_expr.h
 *		Turns a line of masks into an expression for one column.
 */
#ifndef FILTERDECODE_MASK_EXPR_H
#define FILTERDECODE_MASK_EXPR_H

#include "masks/mask_match.h"

typedef struct ColumnMask
{
	Expr *expr; /* has the column's type; checked for safety, but not yet planned */
	bool keeps_distinct; /* it reads only the column, and unequal values stay unequal */
	int full_length; /* a narrower column changes what its keyed functions give */
	bool is_keyed; /* it calls any */
} ColumnMask;

extern void mask_expr_require_functions(const MaskLine *line);
extern ColumnMask mask_expr_build(const MaskSet *set, ColumnMatch match, Relation table,
								  AttrNumber attnum);

#endif

/*
 * columnlist.h
 *		Projection and computed columns.
 */
#ifndef FILTERDECODE_COLUMNLIST_H
#define FILTERDECODE_COLUMNLIST_H

#include "expr/expr_eval.h"
#include "replident.h"

typedef struct ColumnList
{
	int count;
	CompiledExpr *columns;
	AttrNumber *attnums; /* each column's own, or 0, packed for speed */
	AttrNumber last_attnum; /* rows are deformed no further */
	bool may_raise;
} ColumnList;

/* The new row's columns for which the WAL has only TOAST pointers. */
typedef struct Gaps
{
	Bitmapset *unchanged; /* their output is as it was */
	Bitmapset *needed; /* their output may have changed */
} Gaps;

extern void columnlist_compile(ColumnList *list, const Rule *rule, EvalContext *context,
							   Shape *shape);
extern void columnlist_project_old(const ColumnList *list, const Shape *shape, const Change *change,
								   Cell *cells);
extern Gaps columnlist_project_new(const ColumnList *list, const ReplicaIdentity *identity,
								   const Change *change, Cell *cells);
extern bool columnlist_rows_equal(const ColumnList *list, const Cell *old_cells,
								  const Cell *new_cells);

#endif

/*
 * filter_index.h
 *		Finds the few rules that can match a row, among many on one table.
 */
#ifndef FILTERDECODE_FILTER_INDEX_H
#define FILTERDECODE_FILTER_INDEX_H

#include "base/change.h"

typedef struct Dispatch Dispatch;

extern Dispatch *dispatch_build(Expr *const *filters, int count);
extern AttrNumber dispatch_column(const Dispatch *dispatch);
extern int dispatch_find(const Dispatch *dispatch, const Change *change, const int **rules);

#endif

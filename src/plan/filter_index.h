/*
 * filter_index.h
 *		Finds the few rules that can match a row, among many on one table.
 */
#ifndef FILTERDECODE_FILTER_INDEX_H
#define FILTERDECODE_FILTER_INDEX_H

#include "base/change.h"

typedef struct FilterIndex FilterIndex;

extern FilterIndex *filter_index_build(Expr *const *filters, int count);
extern AttrNumber filter_index_column(const FilterIndex *filter_index);
extern int filter_index_find(const FilterIndex *filter_index, const Change *change,
							 const int **rules);

#endif

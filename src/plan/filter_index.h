/*
 * filter_index.h
 *		Finds the few rules that can match a row, among many on one table.
 */
#ifndef FILTERDECODE_FILTER_INDEX_H
#define FILTERDECODE_FILTER_INDEX_H

#include "nodes/primnodes.h"

#include "base/change.h"

typedef struct FilterIndex FilterIndex;

extern List *filter_index_keys(Expr *filter);
extern FilterIndex *filter_index_build(List *const *keys, int count);
extern AttrNumber filter_index_column(const FilterIndex *index);
extern int filter_index_find(const FilterIndex *index, const Change *change, const int **rules);

#endif

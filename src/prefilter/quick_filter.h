/*
 * quick_filter.h
 *		The part of a filter that can be evaluated without a transaction.
 *
 * NULL is the QuickFilter that admits every row.
 */
#ifndef FILTERDECODE_QUICK_FILTER_H
#define FILTERDECODE_QUICK_FILTER_H

#include "expr/expr_eval.h"

typedef struct QuickFilter QuickFilter;

extern QuickFilter *quick_filter_compile(const CompiledExpr *predicate);
extern QuickFilter *quick_filter_reduce(QuickFilter *filter, AttrNumber attnum);
extern QuickFilter *quick_filter_any(List *filters);
extern int quick_filter_count_tests(const QuickFilter *filter);
extern bool quick_filter_admits(const QuickFilter *filter, HeapTuple row, TupleDesc desc);

#endif

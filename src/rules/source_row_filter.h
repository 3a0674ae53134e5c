/*
 * source_row_filter.h
 *		The "row-filter" option as a rule source.
 */
#ifndef FILTERDECODE_SOURCE_ROW_FILTER_H
#define FILTERDECODE_SOURCE_ROW_FILTER_H

#include "nodes/primnodes.h"

#include "lookup/column_binding.h"

typedef struct Predicate Predicate;

extern Predicate *predicate_create(const char *text);
extern Expr *predicate_resolve(const Predicate *predicate, Relation relation, ColumnPins *pins);

#endif

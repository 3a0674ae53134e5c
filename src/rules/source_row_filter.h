/*
 * source_row_filter.h
 *		The "row-filter" option as a rule source.
 */
#ifndef FILTERDECODE_SOURCE_ROW_FILTER_H
#define FILTERDECODE_SOURCE_ROW_FILTER_H

#include "nodes/primnodes.h"

#include "expr/expr_parse.h"

typedef struct RowFilterSource RowFilterSource;

extern RowFilterSource *row_filter_source_create(const char *text, ParseEnv *env);
extern Expr *row_filter_source_resolve(const RowFilterSource *predicate, Relation relation,
									   ParseEnv *env);

#endif

/*
 * unknown_column.h
 *		The error for a column that a rule names and its table lacks.
 */
#ifndef FILTERDECODE_UNKNOWN_COLUMN_H
#define FILTERDECODE_UNKNOWN_COLUMN_H

#include "parser/parse_node.h"
#include "utils/relcache.h"

extern void unknown_column_error(Relation relation, const char *name, ParseState *pstate,
								 int location) pg_attribute_cold;
extern int errhint_typographic_quotes(const char *text);

#endif

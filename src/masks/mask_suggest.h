/*
 * mask_suggest.h
 *		Proposes a mask for a column, from names, types and constraints.
 */
#ifndef FILTERDECODE_MASK_SUGGEST_H
#define FILTERDECODE_MASK_SUGGEST_H

#include "access/attnum.h"
#include "utils/relcache.h"

typedef struct Suggestion
{
	const char *expression;
	const char *comment; /* or NULL */
} Suggestion;

extern Suggestion mask_suggest(Relation table, AttrNumber attnum);

#endif

/*
 * stable_functions.h
 *		The built-in functions that a rule may call though they are not immutable.
 */
#ifndef FILTERDECODE_STABLE_FUNCTIONS_H
#define FILTERDECODE_STABLE_FUNCTIONS_H

#include "nodes/pg_list.h"

/* Why a built-in function that is only stable does no harm. */
typedef enum Excuse
{
	EXCUSE_NONE,
	EXCUSE_CONSTANT, /* what it depends on is the same for every session */
	EXCUSE_PRINTS, /* it prints its arguments */
	EXCUSE_CASTS_TO_TEXT,
	EXCUSE_CASTS_TO_JSON,
} Excuse;

extern Excuse excuse_for(Oid function, List *args);

#endif

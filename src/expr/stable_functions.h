/*
 * stable_functions.h
 *		The built-in functions that a rule may call though they are not immutable.
 */
#ifndef FILTERDECODE_STABLE_FUNCTIONS_H
#define FILTERDECODE_STABLE_FUNCTIONS_H

#include "nodes/pg_list.h"

/* Why a built-in function that is only stable does no harm. */
typedef enum StableReason
{
	STABLE_NONE,
	STABLE_CONSTANT, /* what it depends on is the same for every session */
	STABLE_PRINTS, /* it prints its arguments */
	STABLE_CASTS_TO_TEXT,
	STABLE_CASTS_TO_JSON,
} StableReason;

extern StableReason stable_function_reason(Oid function, List *args);

#endif

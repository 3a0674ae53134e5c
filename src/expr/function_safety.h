/*
 * function_safety.h
 *		Decides whether a rule may call a function.
 */
#ifndef FILTERDECODE_FUNCTION_SAFETY_H
#define FILTERDECODE_FUNCTION_SAFETY_H

#include "nodes/pg_list.h"

/* What the result of an allowed function depends on, besides its arguments. */
typedef enum FunctionDependency
{
	DEPENDS_ON_NOTHING,
	DEPENDS_ON_TIME_ZONE,
	DEPENDS_ON_TEXT_OUTPUT, /* its arguments' output functions */
	DEPENDS_ON_JSON_OUTPUT, /* those, and its arguments' casts to json */
} FunctionDependency;

typedef struct FunctionSafety
{
	const char *refused_as; /* such as "volatile function"; NULL if it is allowed */
	const char *hint; /* what to do instead, if it is refused */
	FunctionDependency dependency;
	bool polymorphic; /* it takes any array, range or row, and may compare their parts */
	Node *default_args; /* if the call leaves out arguments */
} FunctionSafety;

extern FunctionSafety function_safety(Oid function, List *args);

#endif

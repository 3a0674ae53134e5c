/*
 * eval_scope.h
 *		Runs the functions of a rule in its time zone, and keeps them from running queries.
 */
#ifndef FILTERDECODE_EVAL_SCOPE_H
#define FILTERDECODE_EVAL_SCOPE_H

#include "nodes/pg_list.h"
#include "pgtime.h"

typedef struct EvalScope
{
	pg_tz *time_zone; /* NULL if the work reads neither a zone nor an abbreviation */
	bool restricted; /* refuse queries, and limit waits for locks */
	List *rowtypes; /* OIDs of the composite types that the work may look into */
} EvalScope;

extern void eval_scope_run(const EvalScope *scope, void (*work)(void *arg), void *arg);

#endif

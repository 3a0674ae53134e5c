/*
 * definition.h
 *		What a compiled rule makes of a table's rows, in a form that can be compared.
 */
#ifndef FILTERDECODE_DEFINITION_H
#define FILTERDECODE_DEFINITION_H

#include "ddl/partition_bound.h"

/* An expression, less all that DDL can change without changing its result. */
typedef struct Formula
{
	Node *expr; /* NULL for a filter that admits every row */
	List *inputs; /* a Var for each column that it reads */
	Bitmapset *unprinted; /* those whose enum labels and field names do not matter to it */
	List *made_types; /* OIDs of users' types that it makes values of, and may print */
	uint64 functions; /* see function_fingerprint() */
	const pg_tz *time_zone; /* if it reads one; a feed's can change */
	bool may_use_key; /* of the keyed masks */
} Formula;

typedef struct OutputColumn
{
	Oid type;
	int32 typmod;
	Formula formula;
} OutputColumn;

/* Leaves that share a compiled rule share this too. */
typedef struct Definition
{
	bool is_broken; /* the rule does not fit the table, and the rest is not valid */
	const char *withheld; /* if so and it sends nothing, the reason */
	int actions;
	Formula filters[NUM_ROW_ACTIONS];
	List *planned_filters; /* the distinct ones; NULL admits every row */
	int nhops; /* 0 without a link */
	Formula *hops; /* for each table on its path, what is read there */
	List *parents; /* OIDs of those tables, less its own */
	List *equalities; /* OIDs that stand for how their keys are compared */
	Formula route;
	AttrNumber route_attnum; /* if it is a column as it is */
	Oid route_type;

	VisibleColumns visible; /* has the number and names of the output columns */
	OutputColumn *columns;
	int nkey;
	int *key;
} Definition;

extern Definition *definition_of_rule(const RulePlan *rule);

#endif

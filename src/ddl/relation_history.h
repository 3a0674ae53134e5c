/*
 * relation_history.h
 *		What a transaction's commands did to one relation, read without caches.
 */
#ifndef FILTERDECODE_RELATION_HISTORY_H
#define FILTERDECODE_RELATION_HISTORY_H

#include "access/attnum.h"

#include "ddl/ddl_txn.h"

/* The value that a new column has in the rows which are older than it. */
typedef struct MissingValue
{
	AttrNumber attnum;
	Oid type;
	Datum value;
} MissingValue;

/* Covers the commands between two comparisons. */
typedef struct RelationHistory
{
	Oid relid;
	char kind;
	bool is_temporary;
	Oid rowtype;
	CommandId seen_at; /* a curcid at which it exists */

	/* The rest is only for tables, views and composite types that are not temporary. */
	bool existed; /* before the commands */
	bool exists; /* after them */
	bool changed; /* in any way that a rule can see */
	bool columns_changed;
	bool constraints_changed; /* NOT NULL or a unique index, which only links go by */
	bool has_columns; /* after them */
	bool was_unlogged; /* at any point */
	Oid file; /* its last relfilenode */
	List *parents; /* before or after */
	int old_natts;
	List *missing_values; /* of the columns that were added */
	List *renamed_columns; /* their names, both old and new */

	Oid filled_from; /* the transient heap into which ALTER TABLE wrote all its rows, if any */

	/* For the transient heap of a rewrite. */
	Oid rewritten_table;
	Oid first_file;
	bool is_raw_copy; /* by VACUUM FULL or CLUSTER, whose rows are not decoded */
} RelationHistory;

extern bool relation_history_read(RelationHistory *history, const NotedRelation *noted,
								  CommandId before, CommandId after);

#endif

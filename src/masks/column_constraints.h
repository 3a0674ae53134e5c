/*
 * column_constraints.h
 *		What a table demands of its columns, which a mask may or may not keep to.
 */
#ifndef FILTERDECODE_COLUMN_CONSTRAINTS_H
#define FILTERDECODE_COLUMN_CONSTRAINTS_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* Sets of attnums. */
typedef struct IndexedColumns
{
	Bitmapset *primary_key;
	Bitmapset *identity; /* of the index that is set as replica identity */
	Bitmapset *unique; /* read by any unique index or exclusion constraint */
	Bitmapset *one_null; /* by one that is NULLS NOT DISTINCT */
} IndexedColumns;

/* A column that a foreign key refers to. */
typedef struct ReferencedColumn
{
	Oid relid;
	AttrNumber attnum;
} ReferencedColumn;

extern IndexedColumns column_constraints_indexed(Relation table);
extern bool column_constraints_not_null(Relation table, AttrNumber attnum);
extern List *column_constraints_references(Relation table, AttrNumber attnum);
extern Bitmapset *column_constraints_generated_from(Relation table, AttrNumber attnum);
extern bool column_constraints_has_check(Relation table, AttrNumber attnum);
extern const char *column_constraints_first_choice(Relation table, AttrNumber attnum);

#endif

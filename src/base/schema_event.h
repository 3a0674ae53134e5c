/*
 * schema_event.h
 *		What a format is given to write under option "include-schema".
 */
#ifndef FILTERDECODE_SCHEMA_EVENT_H
#define FILTERDECODE_SCHEMA_EVENT_H

#include "base/event.h"

/* An output column, and where a copy's existing rows get its values from. */
typedef struct SchemaColumn
{
	const char *name;
	Oid type;
	int32 typmod;
	const char *was; /* the old column that has them, or NULL */
	Cell fill; /* otherwise the value of all rows, if its state is CELL_VALUE */
} SchemaColumn;

/* A table's place among partitions that are streamed under their own names. */
typedef struct Partitioning
{
	const char *parent_schema; /* NULL unless it is a partition */
	const char *parent_table;
	const char *bound; /* FOR VALUES ... */
	const char *key; /* what follows PARTITION BY, or NULL unless it is partitioned */
} Partitioning;

typedef enum SchemaChangeKind
{
	SCHEMA_DROPPED,
	SCHEMA_ALTERED,
	SCHEMA_CREATED,
} SchemaChangeKind;

/* A change to one copy.  A dropped one has only its names. */
typedef struct SchemaChange
{
	SchemaChangeKind kind;
	const char *schema;
	const char *table;
	const char *view_name; /* or NULL */
	const char *old_schema; /* NULL unless it was renamed */
	const char *old_table;

	int ncolumns;
	SchemaColumn *columns;
	int nkey;
	const int *key; /* indexes into columns */
	Partitioning partitioning;
} SchemaChange;

/* An enum's label or a composite type's attribute. */
typedef struct TypeMember
{
	uint32 id; /* the label's OID or the attnum, which a rename keeps */
	const char *name;
	const char *type; /* an attribute's, as SQL */
} TypeMember;

/* An enum, a domain or a composite type. */
typedef struct TypeDescription
{
	Oid oid;
	char kind; /* as in pg_type.typtype */
	const char *schema;
	const char *name;
	const char *base; /* a domain's, as SQL */
	List *members; /* of TypeMember, in order */
} TypeDescription;

/* The member of a type that has an id, or NULL. */
static inline const TypeMember *
type_member_by_id(const TypeDescription *type, uint32 id)
{
	ListCell *cell;

	foreach (cell, type->members)
		if (((const TypeMember *) lfirst(cell))->id == id)
			return lfirst(cell);
	return NULL;
}

#endif

/*
 * schema.h
 *		Indexes, constraints, views and the like, as the source and the target have them.
 */
#ifndef FILTERDECODE_SCHEMA_H
#define FILTERDECODE_SCHEMA_H

#include "postgres/table.h"
#include "source/snapshot.h"

/* Some of the ranks of objects.sql. */
#define RANK_SEQUENCE 4
#define RANK_FIRST_PROPERTY 10
#define RANK_LAST_PROPERTY 14
#define RANK_INDEX 20 /* and a table's own constraints */
#define RANK_FOREIGN_KEY 30

/* A row of objects.sql, which explains the fields. */
typedef struct Object
{
	const char *key;
	int rank;
	const char *kind;
	const char *name;
	QualifiedName table; /* or NULLs */
	const char *definition;
	const char *creation;
	const char *removal;
	bool follows;
	const char *omitted;
	const char *held; /* empty if the reason is only that triggers would fire */
	bool is_doubtful;
	const char *family; /* the OID of its table's root */
	int64 pages; /* of its table */
} Object;

/* A row of filterdecode_copy.objects: this object came from the source, or was left out. */
typedef struct Record
{
	const char *key;
	const char *source_definition;
	const char *target_definition;
	const char *left_out; /* why */
	bool is_untrue; /* the rows violate it */
} Record;

/* One object from all three sides.  Any of them may be NULL. */
typedef struct Item
{
	const Object *wanted; /* on the source */
	const Object *have; /* on the target */
	const Record *record;

	bool was_created;
	const char *error; /* from the attempt to create it */
	const char *sqlstate;
} Item;

/* What the source had at one moment. */
typedef struct Schema
{
	List tables; /* of SourceTable */
	const char *names; /* of those that are copied, as the parameter of objects.sql */
	List objects;
} Schema;

extern Schema *schema_read(PgTarget *target, Db *db, List tables);
extern Schema *schema_read_snapshot(PgTarget *target, const Snapshot *snapshot);
extern List schema_compare(PgTarget *target, const Schema *schema);
extern void schema_compare_again(PgTarget *target, const Schema *schema, List *items);
extern bool item_is_in_step(const Item *item);
extern char *object_label(const Object *object);
extern void schema_report_differences(PgTarget *target, const Schema *schema);

/* An Item's object on either side. */
static inline const Object *
item_object(const Item *item)
{
	return item->wanted ? item->wanted : item->have;
}

/* Did its creation fail because the rows violate it? */
static inline bool
item_is_untrue(const Item *item)
{
	return item->sqlstate != NULL && strncmp(item->sqlstate, "23", 2) == 0;
}

#endif

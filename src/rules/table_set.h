/*
 * table_set.h
 *		Sets of tables that the consumer names.
 */
#ifndef FILTERDECODE_TABLE_SET_H
#define FILTERDECODE_TABLE_SET_H

#include "base/options.h"
#include "rules/name_pattern.h"
#include "rules/rule.h"

typedef enum TableSetKind
{
	TABLES_INCLUDED,
	TABLES_EXCLUDED,
} TableSetKind;

/* What can be in a set by its OID. */
typedef enum KnownKind
{
	KNOWN_TABLES,
	KNOWN_SCHEMAS,
} KnownKind;

typedef struct TableSet TableSet;

extern TableSet *table_set_create(TableSetKind kind, bool missing_ok);
extern TableSet *table_set_from_option(const char *option, const char *text, TableSetKind kind,
									   const Options *options);
extern RelationName *table_set_add(TableSet *set, const char *option, const NamePattern *pattern,
								   void *payload);
extern void table_set_add_name(TableSet *set, const NamePattern *pattern, void *payload);
extern bool table_set_has_wildcards(const TableSet *set);
extern List *table_set_named_tables(const TableSet *set);

extern bool table_set_find(TableSet *set, const RelationName *table, bool as_ancestor,
						   void **payload);
extern RelationName *table_set_lookup(TableSet *set, const NamePattern *pattern);
extern bool table_set_names_schema_of(TableSet *set, const RelationName *table);
extern RelationName *table_set_highest_match(TableSet *set, const Lineage *lineage);

extern Oid table_set_displaced_by(const TableSet *set, const RelationName *relation);
extern void table_set_meet(TableSet *set, const RelationName *relation);
extern void table_set_keep(TableSet *set, const Lineage *lineage);
extern bool table_set_is_stuck(const TableSet *set, const Lineage *lineage);
extern void table_set_forget(TableSet *set, Oid relid);

extern char *table_set_export(const TableSet *set, KnownKind kind);
extern char *table_set_export_table(const TableSet *set, Oid relid);
extern void table_set_import(TableSet *set, KnownKind kind, const char *text);

#endif

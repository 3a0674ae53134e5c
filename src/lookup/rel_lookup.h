/*
 * rel_lookup.h
 *		Catalog look-ups about relations, none of which locks one.
 */
#ifndef FILTERDECODE_REL_LOOKUP_H
#define FILTERDECODE_REL_LOOKUP_H

#include "catalog/pg_class.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/* A relation's name and kind, as of the moment that it was looked up. */
typedef struct RelationName
{
	Oid relid;
	Oid namespace;
	char kind;
	bool is_partition;
	bool publishable; /* a permanent user table, partitioned or not */
	bool unlogged; /* a table that SET LOGGED would make publishable */
	bool is_view; /* a permanent user view */
	const char *schema;
	const char *name;
} RelationName;

extern RelationName *rel_lookup(Oid relid);
extern RelationName *rel_lookup_untracked(Oid relid);
extern RelationName *rel_lookup_as_of(Oid relid, Snapshot snapshot);
extern Oid rel_oid_by_name(const char *schema, const char *name);
extern bool rel_names_equal(const RelationName *a, const RelationName *b);
extern bool rel_read_class(Oid relid, Snapshot snapshot, Form_pg_class form);
extern bool rel_exists(Oid relid);
extern RelationName *rel_name_copy(const RelationName *relation);
extern List *rel_lookup_all(List *relids);
extern void rel_require_exists(Oid relid);
extern RelationName *rel_require(Oid relid);
extern RelationName *rel_lookup_by_name(const char *schema, const char *name);
extern List *rel_list_tables(void);
extern List *rel_list_tables_with_unlogged(void);
extern List *rel_list_views(void);
extern List *rel_parents(Oid relid, Snapshot snapshot);
extern List *rel_children(Oid relid, Snapshot snapshot);
extern List *rel_ancestors_as_of(Oid relid, Snapshot snapshot);
extern List *rel_ancestors(Oid relid);
extern List *rel_with_descendants(List *relids);
extern Relation rel_open_untracked(Oid relid);
extern Relation rel_open_unlocked(Oid relid);
extern char *rel_label(const RelationName *relation);
extern char *rel_quoted_name(const RelationName *relation);
extern void rel_require_publishable(const RelationName *relation);

#endif

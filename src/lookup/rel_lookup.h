/*
 * rel_lookup.h
 *		Catalog look-ups about relations, none of which locks one.
 */
#ifndef FILTERDECODE_REL_LOOKUP_H
#define FILTERDECODE_REL_LOOKUP_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

typedef struct RelationName
{
	Oid relid;
	Oid namespace;
	char kind;
	bool is_partition;
	bool publishable; /* a permanent user table, partitioned or not */
	bool unlogged; /* a table that SET LOGGED would make publishable */
	const char *schema;
	const char *name;
} RelationName;

extern RelationName *rel_lookup(Oid relid);
extern bool rel_exists(Oid relid);
extern RelationName *rel_require(Oid relid);
extern RelationName *rel_lookup_by_name(const char *schema, const char *name);
extern List *rel_list_tables(void);
extern List *rel_list_tables_with_unlogged(void);
extern List *rel_list_views(void);
extern List *rel_ancestors(Oid relid);
extern Relation rel_open_unlocked(Oid relid);
extern char *rel_label(const RelationName *relation);
extern char *rel_quoted_name(const RelationName *relation);
extern void rel_require_publishable(const RelationName *relation);

#endif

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

extern RelationName *relations_describe(Oid relid);
extern bool relations_exists(Oid relid);
extern RelationName *relations_require(Oid relid);
extern RelationName *relations_find(const char *schema, const char *name);
extern List *relations_all_tables(void);
extern List *relations_all_tables_with_unlogged(void);
extern List *relations_all_views(void);
extern List *relations_ancestors(Oid relid);
extern Relation relations_open(Oid relid);
extern char *relations_label(const RelationName *relation);
extern char *relations_quoted(const RelationName *relation);
extern void relations_require_publishable(const RelationName *relation);

#endif

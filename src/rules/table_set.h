/*
 * table_set.h
 *		Sets of tables that the consumer names.
 */
#ifndef FILTERDECODE_TABLE_SET_H
#define FILTERDECODE_TABLE_SET_H

#include "rules/name_pattern.h"
#include "rules/rule.h"

typedef struct TableSet TableSet;

extern TableSet *table_set_create(void);
extern TableSet *table_set_from_option(const char *option, const char *text, bool is_exclusion);
extern RelationName *table_set_add(TableSet *set, const char *option, const NamePattern *pattern,
								   void *payload);
extern bool table_set_find(const TableSet *set, const RelationName *table, bool as_ancestor,
						   void **payload);
extern RelationName *table_set_highest_match(const TableSet *set, const Lineage *lineage);
extern bool table_set_has_wildcards(const TableSet *set);
extern List *table_set_named_tables(const TableSet *set);

#endif

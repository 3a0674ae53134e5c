/*
 * source_query.h
 *		The "query" option as a rule source.
 */
#ifndef FILTERDECODE_SOURCE_QUERY_H
#define FILTERDECODE_SOURCE_QUERY_H

#include "rules/link_set.h"

typedef struct QuerySet QuerySet;
typedef struct QueryRule QueryRule;

extern QuerySet *query_set_create(List *texts, ParseEnv *env, LinkSet *links);
extern TableSet *query_set_tables(const QuerySet *set);
extern int query_set_count(const QuerySet *set);
extern const QueryRule *query_find(const QuerySet *set, const RelationName *table,
								   bool as_ancestor);
extern Select query_resolve(const QueryRule *query, Oid relid, ParseEnv *env);

#endif

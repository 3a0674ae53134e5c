/*
 * sorted_oids.h
 *		A sorted list of OIDs as a set.
 */
#ifndef FILTERDECODE_SORTED_OIDS_H
#define FILTERDECODE_SORTED_OIDS_H

#include "nodes/pg_list.h"

/* Sorts a list of OIDs in place, and drops the repeats. */
static inline List *
sorted_oids(List *oids)
{
	list_sort(oids, list_oid_cmp);
	list_deduplicate_oid(oids);
	return oids;
}

/* For bsearch() in a list of OIDs. */
static inline int
sorted_oids_compare(const void *left, const void *right)
{
	return list_oid_cmp(left, right);
}

/* Is an OID in such a list? */
static inline bool
sorted_oids_contain(const List *oids, Oid oid)
{
	ListCell key = {.oid_value = oid};

	return oids != NIL && bsearch(&key,
								  list_head(oids),
								  list_length(oids),
								  sizeof(ListCell),
								  sorted_oids_compare) != NULL;
}

#endif

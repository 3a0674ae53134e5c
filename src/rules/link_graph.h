/*
 * link_graph.h
 *		Finds each table's path to the root.
 */
#ifndef FILTERDECODE_LINK_GRAPH_H
#define FILTERDECODE_LINK_GRAPH_H

#include "utils/hsearch.h"

#include "lookup/foreign_key.h"

/* How a table's path begins. */
typedef struct PathStep
{
	Oid table;
	int hops; /* 0 for the root */
	int nullable; /* links among those */
	const ForeignKey *foreign_key;
	const ForeignKey *rival; /* one that would do as well, or NULL */
} PathStep;

extern HTAB *link_graph_search(Oid root, List *foreign_keys);
extern const PathStep *link_graph_step(HTAB *steps, List *owners);

#endif

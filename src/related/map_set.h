/*
 * map_set.h
 *		The maps that some linked tables need, and the leaves that fill and use them.
 */
#ifndef FILTERDECODE_MAP_SET_H
#define FILTERDECODE_MAP_SET_H

#include "plan/rule_plan.h"
#include "related/parent_leaf.h"
#include "rules/rule_link.h"

/* A leaf that is linked, or a parent, or both. */
typedef struct RelatedLeaf
{
	Oid relid;
	ParentMap *map; /* that its rows are looked up in, or NULL */
	KeyReader link; /* computes what is looked up */
	List *as_parent; /* a ParentLeaf for each map that holds its rows */
} RelatedLeaf;

typedef struct MapSet
{
	const PlanEnv *env;
	MemoryBudget budget;
	MemoryContext row_context; /* reset between the rows of a load */

	MemoryContext map_context;
	List *signature; /* what the maps mean */
	List *maps; /* each after the one above it */
	KeyMap *routes; /* or NULL */
	bool is_loaded;

	MemoryContext leaf_context;
	HTAB *leaves; /* of RelatedLeaf; NULL until the set is compiled */
	List *parents; /* some of those */
	List *children;
	List *conditions; /* the maps' filters and routes */
	List *facts; /* of those; see catalog_facts.c */
} MapSet;

extern MapSet *map_set_create(const PlanEnv *env);
extern bool map_set_compile(MapSet *set, List *tables);
extern void map_set_unload(MapSet *set);
extern void map_set_end_load(MapSet *set);
extern RelatedLeaf *map_set_leaf(const MapSet *set, Oid relid);
extern const RelatedLeaf *map_set_linked_leaf(const MapSet *set, Oid relid);
extern Destination map_set_follow(const RelatedLeaf *leaf, TupleTableSlot *row, RowImage image);
extern Cell map_set_route(const MapSet *set, NodeId route);
extern LinkVerdict map_set_verdict(const MapSet *set, Destination old, Destination new);

#endif

/*
 * parent_map.h
 *		Where each row of a parent table leads, as of the change being decoded.
 */
#ifndef FILTERDECODE_PARENT_MAP_H
#define FILTERDECODE_PARENT_MAP_H

#include "nodes/bitmapset.h"

#include "related/key_map.h"

/* What a node's "parent" is if it is no node. */
#define PARENT_NONE NO_NODE /* its link is NULL, or it fails the filter */
#define PARENT_UNKNOWN PG_UINT32_MAX /* the filter cannot be evaluated */
#define PARENT_NO_ROUTE (PG_UINT32_MAX - 1) /* it is at the top, and its route is NULL or none */

typedef enum RowImage
{
	OLD_IMAGE,
	NEW_IMAGE,
} RowImage;

typedef enum Leads
{
	LEADS_OUTSIDE, /* of the rule */
	LEADS_INSIDE,
	LEADS_TO_MISSING, /* a row that does not exist, or not yet */
	LEADS_TO_UNKNOWN,
	LEADS_TO_EITHER, /* of two rows that have had one key; both routes are stale */
} Leads;

typedef struct Destination
{
	Leads leads;
	NodeId route; /* only if inside */
} Destination;

typedef struct ParentMap
{
	KeyMap *keys;
	struct ParentMap *above; /* NULL at the top */
	int depth;
	int nleaves; /* of its table */

	/* For the transaction being decoded. */
	List *deleted; /* the nodes that have been tombstones, as OIDs */
	List *stale_routes; /* nodes of the routes that the rows below have joined or left */
	Bitmapset *stale_route_set; /* the same; their numbers depend on the connection */
	bool is_all_stale;
} ParentMap;

extern ParentMap *parent_map_create(KeyMap *keys, ParentMap *above);
extern void parent_map_end_load(ParentMap *map);
extern Destination parent_map_follow(const ParentMap *map, NodeId id, RowImage image);
extern void parent_map_put(ParentMap *map, NodeId id, NodeId parent);
extern void parent_map_delete(ParentMap *map, NodeId id);
extern void parent_map_truncate(ParentMap *map);
extern void parent_map_commit(ParentMap *map);

/* Sets a node while the map is being loaded. */
static inline void
parent_map_load(ParentMap *map, NodeId id, NodeState state, NodeId parent)
{
	KeyNode *node = key_map_node(map->keys, id);

	node->state = state;
	node->parent = parent;
}

#endif

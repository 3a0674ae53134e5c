/*
 * parent_map.c
 *		Where each row of a parent table leads, as of the change being decoded.
 *
 * A node refers to its own parent's node in the map above, or at the top to its
 * route.  So a row's destination is a walk upwards, and when a row moves, all below
 * it have moved too.  No event says so for them, which makes their copies stale.
 *
 * A deleted row stays until the commit as a tombstone.  A cascade deletes the parent
 * first, and its children's old rows must still find their way.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "related/parent_map.h"

/* Creates an empty map, in the current memory context. */
ParentMap *
parent_map_create(KeyMap *keys, ParentMap *above)
{
	ParentMap *map = palloc(sizeof(ParentMap));

	*map = (ParentMap){keys, above, above ? above->depth + 1 : 0};
	return map;
}

/* Walks up from a node, which may be NO_NODE, for a row as it was or as it is. */
Destination
parent_map_follow(const ParentMap *map, NodeId id, RowImage image)
{
	for (;; map = map->above)
	{
		const KeyNode *node = id != NO_NODE ? key_map_node(map->keys, id) : NULL;

		if (node == NULL || node->state == NODE_ABSENT ||
			(node->state == NODE_TOMBSTONE && image == NEW_IMAGE))
			return (Destination){LEADS_TO_MISSING};
		Assert(node->state != NODE_FREE);
		if (node->is_reused && image == OLD_IMAGE)
			return (Destination){LEADS_TO_EITHER};
		if (node->parent == PARENT_NONE)
			return (Destination){LEADS_OUTSIDE};
		if (node->parent == PARENT_UNKNOWN)
			return (Destination){LEADS_TO_UNKNOWN};
		if (map->above == NULL)
			return (Destination){LEADS_INSIDE, node->parent};
		id = node->parent;
	}
}

/* Does a node's "parent" stand for a node in the map above? */
static bool
refers_above(const ParentMap *map, NodeId parent)
{
	return map->above != NULL && parent != PARENT_NONE && parent <= MAX_NODE;
}

/* Removes a node if it has no row, and no other refers to it. */
static void
remove_if_unused(ParentMap *map, NodeId id)
{
	const KeyNode *node = key_map_node(map->keys, id);

	if (node->state == NODE_ABSENT && node->references == 0)
		key_map_remove(map->keys, id);
}

/* Makes a node refer to another parent. */
static void
set_parent(ParentMap *map, KeyNode *node, NodeId parent)
{
	NodeId old = node->parent;

	node->parent = parent;
	if (refers_above(map, parent))
		key_map_node(map->above->keys, parent)->references++;
	if (refers_above(map, old))
	{
		key_map_node(map->above->keys, old)->references--;
		remove_if_unused(map->above, old);
	}
}

/* Notes that rows below the map have joined or left a destination. */
static void
note_stale(ParentMap *map, Destination destination)
{
	MemoryContext previous = MemoryContextSwitchTo(map->keys->context);
	int route = (int) destination.route;

	if (destination.leads == LEADS_TO_UNKNOWN || destination.route == PARENT_NO_ROUTE)
		map->is_all_stale = true;
	else if (destination.leads == LEADS_INSIDE && !bms_is_member(route, map->stale_route_set))
	{
		map->stale_routes = lappend_int(map->stale_routes, route);
		map->stale_route_set = bms_add_member(map->stale_route_set, route);
	}
	MemoryContextSwitchTo(previous);
}

/* Applies the insert or the update of a row. */
void
parent_map_put(ParentMap *map, NodeId id, NodeId parent)
{
	KeyNode *node = key_map_node(map->keys, id);
	NodeState old_state = node->state;
	NodeId old_parent = node->parent;
	Destination before = parent_map_follow(map, id, OLD_IMAGE);
	Destination after;

	set_parent(map, node, parent);
	node->state = NODE_LIVE;
	if (old_state == NODE_ABSENT || (parent == old_parent && parent != PARENT_UNKNOWN))
		return;

	after = parent_map_follow(map, id, NEW_IMAGE);
	if (before.leads == after.leads && before.route == after.route &&
		(after.leads == LEADS_INSIDE || after.leads == LEADS_OUTSIDE))
		return;
	note_stale(map, before);
	note_stale(map, after);
	map->is_all_stale |= after.leads == LEADS_TO_MISSING;

	/* An old row that has this key may be a child of either of the two that had it. */
	node->is_reused |= old_state == NODE_TOMBSTONE;
}

/* Applies the delete of a row, whose node may be NO_NODE. */
void
parent_map_delete(ParentMap *map, NodeId id)
{
	MemoryContext previous;

	if (id == NO_NODE || key_map_node(map->keys, id)->state != NODE_LIVE)
		return;
	key_map_node(map->keys, id)->state = NODE_TOMBSTONE;
	previous = MemoryContextSwitchTo(map->keys->context);
	map->deleted = lappend_oid(map->deleted, id);
	MemoryContextSwitchTo(previous);
}

/* Forgets a node's row. */
static void
make_absent(ParentMap *map, NodeId id)
{
	KeyNode *node = key_map_node(map->keys, id);

	set_parent(map, node, PARENT_NONE);
	node->state = NODE_ABSENT;
	remove_if_unused(map, id);
}

/* Applies the truncation of the whole table. */
void
parent_map_truncate(ParentMap *map)
{
	for (NodeId id = NO_NODE + 1; id < map->keys->end; id++)
	{
		CHECK_FOR_INTERRUPTS();
		if (key_map_node(map->keys, id)->state != NODE_FREE)
			make_absent(map, id);
	}
}

/* Ends a transaction, whose staleness has been reported. */
void
parent_map_commit(ParentMap *map)
{
	ListCell *cell;

	foreach (cell, map->deleted)
	{
		KeyNode *node = key_map_node(map->keys, lfirst_oid(cell));

		node->is_reused = false;
		if (node->state == NODE_TOMBSTONE)
			make_absent(map, lfirst_oid(cell));
	}
	list_free(map->deleted);
	list_free(map->stale_routes);
	bms_free(map->stale_route_set);
	map->deleted = map->stale_routes = NIL;
	map->stale_route_set = NULL;
	map->is_all_stale = false;
}

/*
 * Counts the references, which are not kept while a map is loaded, and drops the
 * nodes that were entered in vain.  Call it for the maps below this one first.
 */
void
parent_map_end_load(ParentMap *map)
{
	for (NodeId id = NO_NODE + 1; id < map->keys->end; id++)
	{
		const KeyNode *node = key_map_node(map->keys, id);

		if (refers_above(map, node->parent))
			key_map_node(map->above->keys, node->parent)->references++;
		remove_if_unused(map, id);
	}
}

/*
 * related_maps.c
 *		Keeps a stream's maps of parent tables in step with the WAL.
 *
 * They are loaded when a change first needs them, and again after DDL that changes
 * what they mean.  Where they cannot be, linked rows are withheld, and each
 * transaction that this concerns reports the linked tables as stale.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "utils/memutils.h"

#include "base/sorted_oids.h"
#include "pipeline/related_maps.h"
#include "related/map_load.h"

#define REASON_MOVED "a row that its rows belong to has moved"

static const char *const load_problems[] = {
	[LOAD_LOCKED] = "a parent table is locked",
	[LOAD_REWRITTEN] = "a parent table has since been rewritten, truncated or dropped",
	[LOAD_REDEFINED] = "a type, function or key that its path reads has since been changed",
	[LOAD_POOR_IDENTITY] = "the replica identity of a parent table lacks what its path reads",
};

/* The end of the WAL. */
static XLogRecPtr
present_lsn(void)
{
	return RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetXLogInsertRecPtr();
}

/* Creates the state for a stream that is starting, in the current memory context. */
RelatedMaps *
related_maps_create(LogicalDecodingContext *ctx, const PlanEnv *env)
{
	RelatedMaps *related = palloc0(sizeof(RelatedMaps));

	related->ctx = ctx;
	related->set = map_set_create(env);
	related->start_lsn = present_lsn();
	related->txn_context =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode staleness", ALLOCSET_SMALL_SIZES);
	return related;
}

/* Notes that a leaf's copies are stale on all routes, to be said at the commit. */
void
related_maps_note_stale(RelatedMaps *related, Oid relid, const char *reason)
{
	MemoryContext previous = MemoryContextSwitchTo(related->txn_context);

	if (!list_member_oid(related->stale_leaves, relid))
	{
		related->stale_leaves = lappend_oid(related->stale_leaves, relid);
		related->stale_reasons = lappend(related->stale_reasons, unconstify(char *, reason));
	}
	MemoryContextSwitchTo(previous);
}

/* Does so for the leaves whose paths lead through a parent. */
static void
note_stale_below(RelatedMaps *related, const RelatedLeaf *parent, const char *reason)
{
	ListCell *child;
	ListCell *cell;

	foreach (child, related->set->children)
		for (const ParentMap *map = ((RelatedLeaf *) lfirst(child))->map; map; map = map->above)
			foreach (cell, parent->as_parent)
				if (((ParentLeaf *) lfirst(cell))->map == map)
					related_maps_note_stale(related,
											((RelatedLeaf *) lfirst(child))->relid,
											reason);
}

/* The routes on which moves have left a linked leaf's copies stale, as nodes. */
StaleRoutes
related_maps_stale_routes(const RelatedLeaf *leaf)
{
	StaleRoutes stale = {REASON_MOVED};

	for (const ParentMap *map = leaf->map; map != NULL; map = map->above)
	{
		stale.is_all |= map->is_all_stale;
		stale.routes = list_concat(stale.routes, map->stale_routes);
	}
	return stale;
}

/* OIDs of the leaves that moves have left stale. */
static List *
moved_leaves(const RelatedMaps *related)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, related->set->is_loaded ? related->set->children : NIL)
	{
		StaleRoutes stale = related_maps_stale_routes(lfirst(cell));

		if (stale.is_all || stale.routes != NIL)
			relids = lappend_oid(relids, ((RelatedLeaf *) lfirst(cell))->relid);
	}
	return relids;
}

/* Compiles the maps for the present rules, with "unloads" empty ones. */
static void
compile(RelatedMaps *related, bool unloads)
{
	const LinkUse *use = rule_link_use(related->set->env->rules);
	List *moved = moved_leaves(related);
	ListCell *cell;

	if (unloads)
		map_set_unload(related->set);
	if (map_set_compile(related->set, use->tables))
		moved = NIL;

	/* The routes have gone with the maps. */
	foreach (cell, moved)
		related_maps_note_stale(related, lfirst_oid(cell), REASON_MOVED);
	if (related->serial != use->serial)
		related->retry_lsn = InvalidXLogRecPtr;
	related->serial = use->serial;
}

/* Notes that ALTER TABLE has written a row of a table anew.  This reads no catalog. */
void
related_maps_note_rewrite(RelatedMaps *related, Oid relid, XLogRecPtr lsn)
{
	MemoryContext previous = MemoryContextSwitchTo(related->txn_context);

	related->rewritten = list_append_unique_oid(related->rewritten, relid);
	related->rewritten_to = lsn;
	MemoryContextSwitchTo(previous);
}

/* Brings the maps up to the rules, which must be fresh, and to any rewrites. */
void
related_maps_refresh(RelatedMaps *related)
{
	if (unlikely(related->serial != rule_link_use(related->set->env->rules)->serial ||
				 related->set->leaves == NULL))
		compile(related, false);
	while (unlikely(related->rewritten != NIL))
	{
		const RelatedLeaf *leaf = map_set_leaf(related->set, linitial_oid(related->rewritten));

		related->rewritten = list_delete_first(related->rewritten);
		if (leaf == NULL || leaf->as_parent == NIL)
			continue;
		note_stale_below(related, leaf, "a parent table was rewritten");
		compile(related, true);
	}
}

/*
 * Maps need every change, in the order of the commits.  A connection that has not
 * asked for that must end, unless the rules that need maps were gone when it began.
 */
static bool
gets_changes_in_order(const RelatedMaps *related)
{
	if (!related->ctx->streaming && !related->ctx->twophase && !related->drops_origins)
		return true;
	if (related->ctx->reader->ReadRecPtr >= related->start_lsn)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot follow related tables in this connection"),
				errdetail("The feed got its root or subquery after the connection began."),
				errhint("Connect again."));
	return false;
}

/*
 * Loads the maps, if they are not, as of a change.  If they cannot be, returns false
 * and sets "problem".  This can outdate any RelatedLeaf.
 */
bool
related_maps_load(RelatedMaps *related, XLogRecPtr change)
{
	LoadResult result;

	if (likely(related->set->is_loaded))
		return true;
	if (related->ctx->reader->ReadRecPtr < related->retry_lsn)
		return false;
	if (!gets_changes_in_order(related))
	{
		related->problem = "the connection began under a feed without related tables";
		return false;
	}

	/* At a commit the last change can be a parent's rewritten row, which must not be undone. */
	change = Max(change, related->rewritten_to + 1);
	while ((result = map_load(related->set, related->ctx, change)) != LOAD_DONE)
	{
		compile(related, true);
		if (result == LOAD_GAVE_WAY)
			continue;
		related->problem = load_problems[result];
		related->retry_lsn = present_lsn();
		return false;
	}
	return true;
}

/* Applies a change of any table to the maps that hold its rows. */
void
related_maps_change(RelatedMaps *related, Oid relid, XLogRecPtr lsn, Action action,
					HeapTuple old_tuple, HeapTuple new_tuple)
{
	const RelatedLeaf *leaf;

	related_maps_refresh(related);
	leaf = map_set_leaf(related->set, relid);
	for (int i = 0; leaf != NULL && i < list_length(leaf->as_parent); i++)
	{
		const ParentLeaf *parent = list_nth(leaf->as_parent, i);
		Change change = parent_leaf_change(parent, action, old_tuple, new_tuple);

		if (parent_leaf_ignores(parent, &change))
			continue;
		if (unlikely(!related->set->is_loaded))
		{
			if (related_maps_load(related, lsn))
				related_maps_change(related, relid, lsn, action, old_tuple, new_tuple);
			else if (action != ACTION_INSERT)
				note_stale_below(related, map_set_leaf(related->set, relid), related->problem);
			return;
		}
		if (unlikely(!parent_leaf_apply(parent, &change)))
		{
			note_stale_below(related, leaf, load_problems[LOAD_POOR_IDENTITY]);
			compile(related, true);
			related->problem = load_problems[LOAD_POOR_IDENTITY];
			related->retry_lsn = present_lsn();
			return;
		}
	}
}

/* Applies the truncation of some tables.  A map cannot tell one partition's rows from another's. */
void
related_maps_truncate(RelatedMaps *related, List *relids)
{
	List *emptied = NIL; /* a map for each of its leaves */
	ListCell *cell;
	ListCell *parent;

	related_maps_refresh(related);
	foreach (cell, related->set->is_loaded ? relids : NIL)
	{
		const RelatedLeaf *leaf = map_set_leaf(related->set, lfirst_oid(cell));

		foreach (parent, leaf ? leaf->as_parent : NIL)
			emptied = lappend(emptied, ((ParentLeaf *) lfirst(parent))->map);
	}
	while (emptied != NIL)
	{
		ParentMap *map = linitial(emptied);
		List *others = list_difference_ptr(emptied, list_make1(map));

		if (list_length(emptied) - list_length(others) < map->nleaves)
		{
			compile(related, true);
			return;
		}
		parent_map_truncate(map);
		emptied = others;
	}
}

/* Has the transaction left anything to report, or to look into? */
bool
related_maps_have_news(const RelatedMaps *related)
{
	ListCell *cell;

	foreach (cell, related->set->maps)
		if (((ParentMap *) lfirst(cell))->is_all_stale ||
			((ParentMap *) lfirst(cell))->stale_routes)
			return true;
	return related->stale_leaves != NIL || related->rewritten != NIL;
}

/* Ends a transaction, whose staleness has been reported. */
void
related_maps_commit(RelatedMaps *related)
{
	ListCell *cell;

	foreach (cell, related->set->maps)
		parent_map_commit(lfirst(cell));
	related->stale_leaves = related->stale_reasons = related->rewritten = NIL;
	related->rewritten_to = InvalidXLogRecPtr;
	MemoryContextReset(related->txn_context);
}

/*
 * link_graph.c
 *		Finds each table's path to the root.
 *
 * It is a breadth-first search from the root, against the direction of the foreign
 * keys, so cycles do no harm.  Of equally short paths, that with the fewest nullable
 * links wins.  A tie is noted, and is an error only for a table that is streamed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "base/hash_table.h"
#include "rules/link_graph.h"

/* A foreign key that the search may take. */
typedef struct Edge
{
	const ForeignKey *foreign_key;
	List *child_owners; /* see foreign_key_owners() */
	List *parent_owners;
	bool is_nullable;
} Edge;

/* The best step among those of some tables, which are as foreign_key_owners() gives them. */
const PathStep *
link_graph_step(HTAB *steps, List *owners)
{
	const PathStep *best = NULL;
	ListCell *cell;

	foreach (cell, owners)
	{
		const PathStep *step = hash_search(steps, &lfirst_oid(cell), HASH_FIND, NULL);

		if (step != NULL && (best == NULL || step->hops <= best->hops))
			best = step;
	}
	return best;
}

/* Can any of a foreign key's columns be NULL? */
static bool
is_nullable(const ForeignKey *foreign_key)
{
	Relation child = rel_open_unlocked(foreign_key->child);
	bool nullable = false;
	ListCell *cell;

	foreach (cell, foreign_key->columns)
		nullable |=
			compat_column_is_nullable(RelationGetDescr(child), (AttrNumber) lfirst_int(cell));
	RelationClose(child);
	return nullable;
}

/* Makes Edges of those foreign keys whose tables are both logged. */
static List *
make_edges(List *foreign_keys)
{
	List *edges = NIL;
	ListCell *cell;

	foreach (cell, foreign_keys)
	{
		const ForeignKey *foreign_key = lfirst(cell);
		const RelationName *child = rel_lookup(foreign_key->child);
		const RelationName *parent = rel_lookup(foreign_key->parent);
		Edge *edge;

		CHECK_FOR_INTERRUPTS();
		if (child == NULL || parent == NULL || !child->publishable || !parent->publishable)
			continue;
		edge = palloc(sizeof(Edge));
		*edge = (Edge){foreign_key,
					   foreign_key_owners(child),
					   foreign_key_owners(parent),
					   is_nullable(foreign_key)};
		edges = lappend(edges, edge);
	}
	return edges;
}

/* Do two of a table's foreign keys say the same? */
static bool
are_duplicates(const ForeignKey *a, const ForeignKey *b)
{
	return a->parent == b->parent && equal(a->columns, b->columns) && equal(a->key, b->key);
}

/* Takes an edge if it leads to a table at that distance, and is its child's best so far. */
static bool
take_edge(HTAB *steps, const Edge *edge, int distance)
{
	const ForeignKey *foreign_key = edge->foreign_key;
	const PathStep *parent = link_graph_step(steps, edge->parent_owners);
	const PathStep *known = link_graph_step(steps, edge->child_owners);
	PathStep *step;
	int nullable;
	bool found;

	if (parent == NULL || parent->hops != distance || (known != NULL && known->hops <= distance))
		return false;
	nullable = parent->nullable + edge->is_nullable;
	step = hash_search(steps, &foreign_key->child, HASH_ENTER, &found);
	if (!found || nullable < step->nullable)
		*step = (PathStep){foreign_key->child, distance + 1, nullable, foreign_key};
	else if (nullable == step->nullable && !are_duplicates(step->foreign_key, foreign_key))
		step->rival = foreign_key;
	return true;
}

/* Returns a hash table of the PathSteps towards a root, by some ForeignKeys. */
HTAB *
link_graph_search(Oid root, List *foreign_keys)
{
	HTAB *steps = hash_table_create("filterdecode paths", Oid, PathStep);
	List *edges = make_edges(foreign_keys);
	bool goes_on = OidIsValid(root);

	if (goes_on)
		*(PathStep *) hash_search(steps, &root, HASH_ENTER, NULL) = (PathStep){root};
	for (int distance = 0; goes_on; distance++)
	{
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		goes_on = false;
		foreach (cell, edges)
			goes_on |= take_edge(steps, lfirst(cell), distance);
	}
	return steps;
}

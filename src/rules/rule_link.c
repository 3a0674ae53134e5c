/*
 * rule_link.c
 *		Gives a rule its path, and lists the tables that have one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/sorted_oids.h"
#include "base/try_catch.h"
#include "rules/rule_link.h"
#include "rules/rule_mask.h"
#include "rules/rule_resolve.h"

/* The arguments and the result of find_link(). */
typedef struct LinkSearch
{
	RuleSet *set;
	const RuleMatch *match;
	Link *link;
} LinkSearch;

/* A link as option "via" would name it. */
static const char *
via_text(const ForeignKey *link)
{
	return link->name ? quote_identifier(link->name) : "the declared link";
}

/* Refuses a table that has two paths which are equally good. */
static void
require_one_path(const PathStep *step)
{
	if (step->rival != NULL)
		ereport(ERROR,
				errcode(ERRCODE_AMBIGUOUS_COLUMN),
				errmsg("table \"%s\" has more than one shortest path to the root",
					   rel_label(rel_require(step->table))),
				errhint("Choose one with option \"via\": %s or %s.",
						via_text(step->foreign_key),
						via_text(step->rival)));
}

/* Gives the last link of a path the options that are judged on the root, or a partition of it. */
static void
add_root_conditions(RuleSet *set, Oid relid, Relation table, Link *link, Rule *rule)
{
	Relation root = rel_open_unlocked(relid);
	Rule of_root = {0};

	if (set->row_filter)
		link->filter =
			expr_map_to_leaf(row_filter_source_resolve(set->row_filter, root, set->parse_env),
							 relid,
							 table);
	if (set->route_by)
		link->route =
			rule_mask_route(rule_mask_begin(set->masks, table, &of_root),
							expr_map_to_leaf(rule_resolve_route(set, root), relid, table));
	if (of_root.withheld != NULL)
		rule->withheld = "no mask covers the column that the root is routed by";
	RelationClose(root);
}

/* The path from a table that takes this step first. */
static Link *
follow_step(RuleSet *set, Relation child, const PathStep *step, Rule *rule)
{
	Relation parent = rel_open_unlocked(step->foreign_key->parent);
	const PathStep *next = link_set_step(set->links, rel_require(RelationGetRelid(parent)));
	Link *link;

	check_stack_depth();
	require_one_path(step);
	link = link_create(step->foreign_key, child, parent);
	if (next->hops > 0)
		link->next = follow_step(set, parent, next, rule);
	else
		add_root_conditions(set, next->table, parent, link, rule);
	RelationClose(parent);
	return link;
}

/* Sets a rule's path, from the root or from its select, and what it comes to. */
void
rule_link_resolve(RuleSet *set, const RuleMatch *match, const Select *select, Relation leaf,
				  Rule *rule)
{
	if (match->step != NULL && match->step->hops > 0)
		rule->path = follow_step(set, leaf, match->step, rule);
	else if (select->link != NULL)
	{
		rule->path = select->link;
		rule->path->columns =
			(List *) expr_map_to_leaf((Expr *) select->link->columns, rule->source->relid, leaf);
	}
	rule->link = link_shorten(rule->path, &rule->path_filter, &rule->route);
}

/* Finds a match's link, for try_catch(). */
static void
find_link(void *arg)
{
	LinkSearch *search = arg;
	const RuleMatch *match = search->match;
	Relation leaf = rel_open_unlocked(match->leaf->relid);
	Rule rule = match->rule;
	Select select = {0};

	if (match->query != NULL)
		select = query_resolve(match->query, rule.source->relid, search->set->parse_env);
	rule_link_resolve(search->set, match, &select, leaf, &rule);
	search->link = rule.link;
	RelationClose(leaf);
}

/* The link that a table's rows must follow, or NULL.  If it is bad, so are the table's plans. */
static Link *
link_of_table(RuleSet *set, RelationName *table)
{
	ListCell *cell;

	foreach (cell, table->kind == RELKIND_RELATION ? rule_match(set, table) : NIL)
	{
		LinkSearch search = {set, lfirst(cell)};

		if (search.match->step == NULL && search.match->query == NULL)
			continue;
		(void) try_catch(find_link,
						 &search,
						 CATCH_SERVER_ERRORS | CATCH_IN_SUBXACT | CATCH_UNCLASSIFIED);
		return search.link;
	}
	return NULL;
}

/* The LinkedTables among a list of RelationNames, in the current memory context. */
List *
rule_link_tables(RuleSet *set, List *tables)
{
	List *linked = NIL;
	ListCell *cell;

	foreach (cell, tables)
	{
		LinkedTable table = {((RelationName *) lfirst(cell))->relid,
							 link_of_table(set, lfirst(cell))};

		CHECK_FOR_INTERRUPTS();
		if (table.link != NULL)
			linked = lappend(linked, memcpy(palloc(sizeof(table)), &table, sizeof(table)));
	}
	return linked;
}

/* Adds what a link reads to the ParentTables of its leaves. */
static List *
add_parents(List *parents, const Link *link)
{
	ListCell *cell;

	foreach (cell, link_parent_leaves(link))
	{
		ParentTable *parent = palloc(sizeof(ParentTable));
		Bitmapset *columns = link_parent_columns(link);

		*parent = (ParentTable){lfirst_oid(cell), link->table};
		for (int attnum = -1; (attnum = bms_next_member(columns, attnum)) >= 0;)
			parent->columns =
				bms_add_member(parent->columns,
							   get_attnum(parent->relid,
										  get_attname(link->table, (AttrNumber) attnum, false)));
		parents = lappend(parents, parent);
	}
	return parents;
}

/* Finds all linked tables and their parents, unless that has been done since the last reload. */
const LinkUse *
rule_link_use(RuleSet *set)
{
	static uint64 last_serial = 0;
	LinkUse *use = link_set_use(set->links);
	MemoryContext previous;
	List *seen = NIL;
	ListCell *cell;

	if (use->serial != 0 || !link_set_is_used(set->links))
		return use;
	previous = MemoryContextSwitchTo(use->context);
	use->tables = rule_link_tables(set, rel_list_tables());
	use->parents = NIL;
	foreach (cell, use->tables)
		for (const Link *link = ((LinkedTable *) lfirst(cell))->link; link; link = link->next)
		{
			List *reads = list_make2(makeInteger((int) link->table),
									 makeString(bmsToString(link_parent_columns(link))));

			if (!list_member(seen, reads))
				use->parents = add_parents(use->parents, link);
			seen = list_append_unique(seen, reads);
		}
	use->serial = ++last_serial;
	MemoryContextSwitchTo(previous);
	return use;
}

/* The columns of a leaf that other tables' paths read.  Its replica identity should have them. */
Bitmapset *
rule_link_parent_columns(RuleSet *set, Oid leaf)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, rule_link_use(set)->parents)
		if (((ParentTable *) lfirst(cell))->relid == leaf)
			columns = bms_add_members(columns, ((ParentTable *) lfirst(cell))->columns);
	return columns;
}

/* Sorted OIDs of the leaves whose every change matters to other tables, streamed or not. */
List *
ruleset_parent_leaves(RuleSet *set)
{
	List *leaves = NIL;
	ListCell *cell;

	foreach (cell, rule_link_use(set)->parents)
		leaves = lappend_oid(leaves, ((ParentTable *) lfirst(cell))->relid);
	return sorted_oids(leaves);
}

/* OIDs of the linked leaves whose paths lead through any of some leaves, given as sorted OIDs. */
List *
ruleset_leaves_below(RuleSet *set, List *leaves)
{
	const LinkUse *use = rule_link_use(set);
	List *tables = NIL;
	List *below = NIL;
	ListCell *cell;

	foreach (cell, use->parents)
	{
		const ParentTable *parent = lfirst(cell);

		if (sorted_oids_contain(leaves, parent->relid))
			tables = list_append_unique_oid(tables, parent->table);
	}
	foreach (cell, use->tables)
	{
		const LinkedTable *child = lfirst(cell);
		const Link *link = child->link;

		while (link != NULL && !list_member_oid(tables, link->table))
			link = link->next;
		if (link != NULL)
			below = lappend_oid(below, child->relid);
	}
	return below;
}

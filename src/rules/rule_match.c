/*
 * rule_match.c
 *		Finds the rules that stream a table.  Each source only narrows.
 *
 * Matching a table needs only names and cannot fail.  Resolving a rule against
 * the table's columns can, and by then it is known whom to tell.
 */
#include "postgres.h"

#include "commands/extension.h"

#include "rules/rule_match.h"

/*
 * Is it one of the tables in which pg_repack rebuilds another?  Those hold a copy
 * of its rows, hidden or not.
 */
static bool
is_rebuild_table(const RelationName *table)
{
	return strcmp(table->schema, "repack") == 0 && OidIsValid(get_extension_oid("pg_repack", true));
}

/* Does an option name the table or its schema, or a publication list it? */
static bool
is_named(RuleSet *set, const RuleMatch *match)
{
	return set->queries || set->views || (match->coverage && match->coverage->listed) ||
		   (set->included && table_set_names_schema_of(set->included, match->leaf));
}

/* Narrows by the sources that give a table at most one rule. */
static bool
match_table(RuleSet *set, const Lineage *lineage, RuleMatch *match)
{
	RelationName *table = lineage->table;
	RelationName *included =
		set->included ? table_set_highest_match(set->included, lineage) : table;
	Rule *rule = &match->rule;

	if (included == NULL || (set->excluded && table_set_highest_match(set->excluded, lineage)))
		return false;

	match->leaf = table;
	rule->named = table->is_partition ? included : table;
	rule->actions = set->actions;
	rule->requested = ruleset_requests_every_match(set);

	if (set->publications)
	{
		match->coverage = publication_cover(set->publications, lineage);
		if (match->coverage == NULL)
			return false;
		rule->named = match->coverage->named;
		rule->actions &= match->coverage->actions;
		rule->requested |= match->coverage->listed;
	}
	rule->source = rule->named;
	return rule->actions != 0;
}

/*
 * Narrows a feed's match by its reader's sources.  The reader's publications choose
 * the name that events carry, as a subscriber expects that one.
 */
static bool
match_reader(RuleSet *set, const Lineage *lineage, RuleMatch *match)
{
	RuleMatch reader = {0};
	Rule *rule = &match->rule;

	if (!match_table(set->feed.narrowing, lineage, &reader))
		return false;
	if (reader.coverage != NULL || (!set->publications && !set->included))
		rule->named = rule->source = reader.rule.named;
	if (reader.coverage != NULL)
	{
		reader.coverage->within = match->coverage;
		match->coverage = reader.coverage;
	}
	rule->actions &= reader.rule.actions;
	rule->requested |= reader.rule.requested;
	return rule->actions != 0;
}

/* Makes a match for a rule that reads "source", which is the table or an ancestor. */
static RuleMatch *
derive(const RuleMatch *base, RelationName *source)
{
	RuleMatch *match = palloc(sizeof(RuleMatch));

	*match = *base;
	match->rule.source = source;
	if (match->coverage == NULL && match->leaf->is_partition)
		match->rule.named = source;
	match->rule.under_own_name = match->rule.named == match->leaf;
	return match;
}

/* Makes a match for a view that reads "source". */
static RuleMatch *
derive_for_view(const RuleMatch *base, RelationName *source, const View *view)
{
	RuleMatch *match = derive(base, source);

	match->view = view;
	match->rule.view = view->oid;
	match->rule.view_name = view->name;
	return match;
}

/* The matches of the query and the views that read the table, or only of one view. */
static List *
match_selects(RuleSet *set, const Lineage *lineage, const RuleMatch *base, const View *only)
{
	List *matches = NIL;
	RuleMatch *by_query = NULL;

	for (int level = 0; level < list_length(lineage->members); level++)
	{
		RelationName *member = list_nth(lineage->members, level);
		const QueryRule *query =
			set->queries && !only ? query_find(set->queries, member, level > 0) : NULL;
		List *views = NIL;
		ListCell *cell;

		if (query != NULL && by_query == NULL)
		{
			by_query = derive(base, member);
			by_query->query = query;
			matches = lappend(matches, by_query);
		}
		else if (query != NULL && query != by_query->query)
			by_query->rival = member;

		if (only != NULL && only->table == member->relid)
			views = list_make1(unconstify(View *, only));
		else if (only == NULL && set->views)
			views = view_set_on_table(set->views, member->relid);
		foreach (cell, views)
			if (level == 0 || ((View *) lfirst(cell))->with_descendants)
				matches = lappend(matches, derive_for_view(base, member, lfirst(cell)));
	}
	return matches;
}

/* Is each leaf streamed under its own name, whatever its ancestors are? */
bool
rule_match_ignores_parents(const RuleSet *set)
{
	return !set->queries && !set->views && !set->publications && !set->included &&
		   (!set->feed.narrowing || rule_match_ignores_parents(set->feed.narrowing));
}

/* The matches that a table has if it needs no path.  "base" has what they have in common. */
static List *
match_sources(RuleSet *set, RelationName *table, const View *only, RuleMatch base)
{
	Lineage *lineage = rule_lineage(table);

	base.has_no_parent = list_length(lineage->members) == 1;
	if (set->feed.is_closed || !match_table(set, lineage, &base) ||
		(is_rebuild_table(table) && !is_named(set, &base)) ||
		(set->feed.narrowing && !match_reader(set, lineage, &base)))
		return NIL;
	if (set->queries || set->views)
		return match_selects(set, lineage, &base, only);
	return list_make1(derive(&base, base.rule.named));
}

/* Finds a table's place among the links.  Returns false if it needs a path and has none. */
static bool
match_links(RuleSet *set, RelationName *table, RuleMatch *match)
{
	match->is_shared = link_set_is_shared(set->links, table);
	if (match->is_shared || !link_set_has_root(set->links))
		return true;
	match->step = link_set_step(set->links, table);
	return match->step != NULL;
}

/*
 * Like rule_match(), but as if the table had rows in the WAL, whatever kind it is.
 * If a view is given, other rules are left out.
 */
List *
rule_match_ignoring_wal(RuleSet *set, RelationName *table, const View *only)
{
	RuleMatch base = {0};

	return match_links(set, table, &base) ? match_sources(set, table, only, base) : NIL;
}

/* Would a table be streamed, if only it had a path to the root? */
bool
rule_match_lacks_path(RuleSet *set, RelationName *table)
{
	RuleMatch base = {0};

	return !match_links(set, table, &base) && match_sources(set, table, NULL, base) != NIL;
}

/* Leaves the matches under whose name some other table's rows are in the WAL. */
List *
rule_match_keep_logged_names(List *matches)
{
	ListCell *cell;

	foreach (cell, matches)
		if (!((RuleMatch *) lfirst(cell))->rule.named->publishable)
			matches = foreach_delete_current(matches, cell);
	return matches;
}

/*
 * Returns the RuleMatches that stream a table.  A partitioned table has no rows, but
 * it has rules where its name is what events carry, for the sake of TRUNCATE.
 */
List *
rule_match(RuleSet *set, RelationName *table)
{
	if (table->kind == RELKIND_PARTITIONED_TABLE && rule_match_ignores_parents(set) &&
		!set->truncates_parents)
		return NIL;
	if (table->publishable)
		return rule_match_ignoring_wal(set, table, NULL);

	/* The WAL has none of an unlogged leaf's rows, but a copy of its ancestor must have them. */
	if (table->is_partition && table->kind == RELKIND_RELATION && table->unlogged)
		return rule_match_keep_logged_names(rule_match_ignoring_wal(set, table, NULL));
	return NIL;
}

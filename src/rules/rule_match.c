/*
 * rule_match.c
 *		Finds the rules that stream a table.  Each source only narrows.
 *
 * Matching a table needs only names and cannot fail.  Resolving a rule against
 * the table's columns can, and by then it is known whom to tell.
 */
#include "postgres.h"

#include "rules/rule_match.h"

static bool
is_excluded(const RuleSet *set, const Lineage *lineage)
{
	return set->excluded && table_set_highest_match(set->excluded, lineage);
}

static bool
lineage_has(const Lineage *lineage, Oid relid)
{
	ListCell *cell;

	foreach (cell, lineage->members)
		if (((RelationName *) lfirst(cell))->relid == relid)
			return true;
	return false;
}

/* Does the view read the table, or a partition that goes by the table's name? */
static bool
view_reads(const View *view, const Lineage *lineage)
{
	if (view->table->relid == lineage->table->relid ||
		(view->with_descendants && lineage_has(lineage, view->table->relid)))
		return true;
	return lineage->table->kind == RELKIND_PARTITIONED_TABLE && view->table->is_partition &&
		   list_member_oid(rel_ancestors(view->table->relid), lineage->table->relid);
}

static bool
query_reads(const QuerySet *queries, const Lineage *lineage)
{
	ListCell *cell;

	foreach (cell, lineage->members)
		if (query_find(queries, lfirst(cell), foreach_current_index(cell) > 0) != NULL)
			return true;
	if (lineage->table->kind != RELKIND_PARTITIONED_TABLE)
		return false;
	foreach (cell, rel_list_tables())
	{
		RelationName *table = lfirst(cell);

		if (table->is_partition && query_find(queries, table, false) != NULL &&
			list_member_oid(rel_ancestors(table->relid), lineage->table->relid))
			return true;
	}
	return false;
}

/* With queries or views, it is their copies that a lost publication leaves stale. */
static List *
losses_by_select(const RuleSet *set, List *unpublished)
{
	List *lost = NIL;
	ListCell *cell;

	foreach (cell, unpublished)
	{
		LostRule *loss = lfirst(cell);
		Lineage *lineage = rule_lineage(loss->table);
		ListCell *view;

		if (set->queries && query_reads(set->queries, lineage))
			lost = lappend(lost, loss);
		foreach (view, set->views ? view_set_all(set->views) : NIL)
		{
			LostRule *own;

			if (!view_reads(lfirst(view), lineage))
				continue;
			own = palloc(sizeof(LostRule));
			*own = (LostRule){loss->table, pstrdup(((View *) lfirst(view))->name), loss->reason};
			lost = lappend(lost, own);
		}
	}
	return lost;
}

/* Reads the stored rules again, which outdates every Rule.  Returns LostRules. */
List *
ruleset_reload(RuleSet *set)
{
	List *lost = NIL;
	ListCell *cell;

	if (set->publications)
		lost = publication_set_reload(set->publications);
	if (set->queries || set->views)
		lost = losses_by_select(set, lost);
	if (set->views)
		lost = list_concat(lost, view_set_reload(set->views));

	foreach (cell, lost)
	{
		Lineage *lineage = rule_lineage(((LostRule *) lfirst(cell))->table);

		/* A root that is not included may still have leaves that are. */
		if (is_excluded(set, lineage) ||
			(set->included && lineage->table->kind != RELKIND_PARTITIONED_TABLE &&
			 !table_set_highest_match(set->included, lineage)))
			lost = foreach_delete_current(lost, cell);
	}
	return lost;
}

/* Is it a view's loss, and is that view still out of use? */
bool
ruleset_still_lacks(const RuleSet *set, const LostRule *lost)
{
	return lost->view_name != NULL && !view_set_has(set->views, lost->view_name);
}

/* Would a reload make this relation a rule? */
bool
ruleset_would_include(const RuleSet *set, Oid relid)
{
	return set->views && view_set_would_include(set->views, relid);
}

/* Narrows by the sources that give a table at most one rule. */
static bool
match_table(RuleSet *set, const Lineage *lineage, RuleMatch *match)
{
	RelationName *table = lineage->table;
	RelationName *included =
		set->included ? table_set_highest_match(set->included, lineage) : table;
	Rule *rule = &match->rule;

	if (included == NULL || is_excluded(set, lineage))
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

static List *
match_selects(RuleSet *set, const Lineage *lineage, const RuleMatch *base)
{
	List *matches = NIL;
	RuleMatch *by_query = NULL;

	for (int level = 0; level < list_length(lineage->members); level++)
	{
		RelationName *member = list_nth(lineage->members, level);
		const QueryRule *query = set->queries ? query_find(set->queries, member, level > 0) : NULL;
		ListCell *cell;

		if (query != NULL && by_query == NULL)
		{
			by_query = derive(base, member);
			by_query->query = query;
			matches = lappend(matches, by_query);
		}
		else if (query != NULL && query != by_query->query)
			by_query->rival = member;

		foreach (cell, set->views ? view_set_on_table(set->views, member->relid) : NIL)
		{
			const View *view = lfirst(cell);
			RuleMatch *match;

			if (level > 0 && !view->with_descendants)
				continue;
			match = derive(base, member);
			match->view = view;
			match->rule.view = view->oid;
			match->rule.view_name = view->name;
			matches = lappend(matches, match);
		}
	}
	return matches;
}

/* Like rule_match(), but as if the table's rows were in the WAL, whatever kind it is. */
List *
rule_match_ignoring_wal(RuleSet *set, RelationName *table)
{
	Lineage *lineage = rule_lineage(table);
	RuleMatch base = {0};

	if (!match_table(set, lineage, &base))
		return NIL;
	if (set->queries || set->views)
		return match_selects(set, lineage, &base);
	if (table->kind == RELKIND_PARTITIONED_TABLE && !set->publications && !set->included &&
		!set->truncates_parents)
		return NIL;
	return list_make1(derive(&base, base.rule.named));
}

/* The WAL has none of its rows, but a copy of its ancestor must have them. */
static List *
match_unlogged_leaf(RuleSet *set, RelationName *table)
{
	List *rules = rule_match_ignoring_wal(set, table);
	ListCell *cell;

	foreach (cell, rules)
		if (!((RuleMatch *) lfirst(cell))->rule.named->publishable)
			rules = foreach_delete_current(rules, cell);
	return rules;
}

/*
 * Returns the RuleMatches that stream a table.  A partitioned table has no rows, but
 * it has rules where its name is what events carry, for the sake of TRUNCATE.
 */
List *
rule_match(RuleSet *set, RelationName *table)
{
	if (table->publishable)
		return rule_match_ignoring_wal(set, table);
	if (table->is_partition && table->kind == RELKIND_RELATION && table->unlogged)
		return match_unlogged_leaf(set, table);
	return NIL;
}

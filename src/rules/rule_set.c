/*
 * rule_set.c
 *		The sources of one stream's rules, as the options give them.
 */
#include "postgres.h"

#include "rules/rule_set.h"

/* The name of the column in option "route-by". */
static const char *
parse_route_by(const char *text)
{
	List *names = identifier_list_parse("route-by", text);

	if (list_length(names) != 1)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"route-by\" names more than one column"),
				errhint("Name one column; a generated column can combine several."));
	return linitial(names);
}

/* Reads the current catalogs, and refuses any rule that is bad in itself. */
RuleSet *
ruleset_create(const Options *options)
{
	RuleSet *set = palloc0(sizeof(RuleSet));

	set->actions = options->actions;
	set->truncates_parents = options->features & FORMAT_TRUNCATES_PARENTS;
	set->parse_env = parse_env_create(options);
	if (options->publications)
		set->publications = publication_set_create(options->publications, options);
	set->links = link_set_create(set->parse_env);
	if (options->query)
		set->queries = query_set_create(options->query, set->parse_env, set->links);
	link_set_check(set->links);
	if (options->views)
		set->views = view_set_create(options->views, options);
	if (set->queries && set->views)
		rule_check_count(query_set_count(set->queries) + view_set_count(set->views));
	if (options->tables)
		set->included = table_set_from_option("tables", options->tables, TABLES_INCLUDED, options);
	if (options->exclude_tables)
		set->excluded = table_set_from_option("exclude-tables",
											  options->exclude_tables,
											  TABLES_EXCLUDED,
											  options);
	if (options->row_filter)
		set->row_filter = row_filter_source_create(options->row_filter, set->parse_env);
	if (options->route_by)
		set->route_by = parse_route_by(options->route_by);
	if (options->masks)
		set->masks = mask_set_create(options->masks, set->parse_env, !options->of_feed);
	if (options->masks && !options->is_stored)
	{
		mask_set_check_names(set->masks, options->missing_ok ? WARNING : ERROR);
		mask_set_remember_all(set->masks);
	}
	return set;
}

/* Refuses a set that was read under catalog_snapshot_run(), if a view has gone meanwhile. */
void
ruleset_require_still_there(const RuleSet *set)
{
	if (set->views)
		view_set_require_still_there(set->views);
}

/* Do the options say anything of each table that they stream? */
bool
ruleset_requests_every_match(const RuleSet *set)
{
	return set->queries || set->views || set->included || set->row_filter || set->route_by ||
		   set->masks || ruleset_has_links(set) ||
		   (set->feed.narrowing && ruleset_requests_every_match(set->feed.narrowing));
}

/*
 * RelationNames of at least those tables whose rules are "requested", in order of
 * name.  Where the options name their tables, the others cost nothing.
 */
List *
ruleset_requested_tables(const RuleSet *set)
{
	List *named = NIL;

	if (set->included && !table_set_has_wildcards(set->included))
		named = table_set_named_tables(set->included);
	else if (set->queries || set->views)
		named =
			list_concat(set->queries ? table_set_named_tables(query_set_tables(set->queries)) : NIL,
						set->views ? view_set_tables(set->views) : NIL);
	else if (set->publications &&
			 (!ruleset_requests_every_match(set) || publication_set_only_lists(set->publications)))
		named = publication_set_listed_tables(set->publications);
	else if (ruleset_requests_every_match(set))
		return rel_list_tables();
	return rel_lookup_all(rel_with_descendants(named));
}

/* Call once every streamed table's rules have been resolved. */
void
ruleset_end_start(RuleSet *set)
{
	name_bindings_freeze(set->parse_env->bindings);
	if (set->feed.narrowing)
		ruleset_end_start(set->feed.narrowing);
}

/* Can functions, operators and types decide what the rules mean?  A feed's can at any time. */
bool
ruleset_has_expressions(const RuleSet *set)
{
	return set->queries || set->views || set->row_filter || set->masks || set->feed.governs ||
		   ruleset_has_links(set);
}

/* Can a row's verdict depend on another table? */
bool
ruleset_has_links(const RuleSet *set)
{
	return link_set_is_used(set->links);
}

/* Do publications have a say in the rules? */
bool
ruleset_has_publications(const RuleSet *set)
{
	return set->publications || (set->feed.narrowing && set->feed.narrowing->publications);
}

/* Can the rules exclude a table, now or in another version of their feed? */
bool
ruleset_may_exclude(const RuleSet *set)
{
	return set->excluded || set->feed.governs;
}

/* Reads the feed, the publications and the views again, which outdates every RuleMatch. */
void
ruleset_reload(RuleSet *set)
{
	ruleset_reload_feed(set);
	ruleset_reload_publications(set);
	link_set_reload(set->links);
	if (set->views)
		view_set_reload(set->views);
}

/* Reads only the feed again.  Its views and publications may then be outdated. */
void
ruleset_reload_feed(RuleSet *set)
{
	if (set->feed.refresh)
		set->feed.refresh(set);
}

/* Reads only the publications again. */
void
ruleset_reload_publications(RuleSet *set)
{
	if (set->publications)
		publication_set_reload(set->publications);
	if (set->feed.narrowing)
		ruleset_reload_publications(set->feed.narrowing);
}

/* A new list of the names that have a publication. */
List *
ruleset_present_publications(const RuleSet *set)
{
	return list_concat(set->publications ? publication_set_present(set->publications) : NIL,
					   set->feed.narrowing ? ruleset_present_publications(set->feed.narrowing)
										   : NIL);
}

/* The number of publications and views that exist. */
int
ruleset_count_stored(const RuleSet *set)
{
	return list_length(ruleset_present_publications(set)) +
		   (set->views ? view_set_count(set->views) : 0);
}

/* The TableSets that follow renames. */
static List *
inclusions(const RuleSet *set)
{
	List *sets = set->feed.narrowing ? inclusions(set->feed.narrowing) : NIL;

	sets = list_concat(sets, link_set_names(set->links));
	if (set->included)
		sets = lappend(sets, set->included);
	return set->queries ? lappend(sets, query_set_tables(set->queries)) : sets;
}

/* The TableSets that keep tables out.  They last until the set is reloaded. */
List *
ruleset_exclusions(const RuleSet *set)
{
	List *sets = set->feed.narrowing ? ruleset_exclusions(set->feed.narrowing) : NIL;

	return set->excluded ? lappend(sets, set->excluded) : sets;
}

/* OIDs of the tables that will no longer be followed once the stream meets this relation. */
List *
ruleset_displaced_by(const RuleSet *set, const RelationName *relation)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, inclusions(set))
		if (OidIsValid(table_set_displaced_by(lfirst(cell), relation)))
			relids = lappend_oid(relids, table_set_displaced_by(lfirst(cell), relation));
	return relids;
}

/*
 * Notes that the stream has passed a relation as it is now.  That ends the
 * following of any other under its name, and makes its exclusion and masks last.
 */
void
ruleset_meet(RuleSet *set, RelationName *relation)
{
	ListCell *cell;

	foreach (cell, inclusions(set))
		table_set_meet(lfirst(cell), relation);
	foreach (cell, relation->publishable || relation->unlogged ? ruleset_exclusions(set) : NIL)
		table_set_keep(lfirst(cell), rule_lineage(relation));
	if (set->masks)
		mask_set_remember(set->masks, relation->relid);
	if (set->feed.meet)
		set->feed.meet(set, relation);
}

/* Warns if a table changes while a publication, or a view that it had at start, is absent. */
void
ruleset_warn_of_absent(RuleSet *set, RelationName *table)
{
	ListCell *cell;

	if (set->publications && table->publishable)
		publication_set_warn_of_absent(set->publications);
	if (set->feed.narrowing)
		ruleset_warn_of_absent(set->feed.narrowing, table);
	foreach (cell, set->views ? lcons_oid(table->relid, rel_ancestors(table->relid)) : NIL)
		view_set_warn_of_absent(set->views, lfirst_oid(cell));
}

/*
 * rule_match.c
 *		Combines the rule sources, each of which only narrows.
 *
 * Matching a table needs only names and cannot fail.  Resolving a rule against
 * the table's columns can, and by then it is known whom to tell.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "rules/rule_match.h"
#include "rules/source_publication.h"
#include "rules/source_query.h"
#include "rules/source_row_filter.h"
#include "rules/source_view.h"
#include "rules/table_set.h"

/* A source is NULL if its option was not given. */
struct RuleSet
{
	PublicationSet *publications;
	QuerySet *queries;
	ViewSet *views;
	TableSet *included;
	TableSet *excluded;
	RowFilterSource *row_filter;
	const char *route_by;
	int actions;
	bool truncates_parents;
	ParseEnv *parse_env;
};

/* A rule, with what it takes to resolve it. */
typedef struct Match
{
	Rule rule;
	const Coverage *coverage;
	const QueryRule *query;
	const RelationName *rival; /* an ancestor that has a query too */
	const View *view;
} Match;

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
		set->publications =
			publication_set_create(options->publications,
								   options->features & FORMAT_TOLERATES_MISSING_PUBLICATION);
	if (options->query)
		set->queries = query_set_create(options->query, set->parse_env);
	if (options->views)
		set->views = view_set_create(options->views);
	if (set->queries && set->views)
		rule_check_count(query_set_count(set->queries) + view_set_count(set->views));
	if (options->tables)
		set->included = table_set_from_option("tables", options->tables, false);
	if (options->exclude_tables)
		set->excluded = table_set_from_option("exclude-tables", options->exclude_tables, true);
	if (options->row_filter)
		set->row_filter = row_filter_source_create(options->row_filter, set->parse_env);
	if (options->route_by)
		set->route_by = parse_route_by(options->route_by);
	return set;
}

static bool
requests_every_match(const RuleSet *set)
{
	return set->queries || set->views || set->included || set->row_filter || set->route_by;
}

/* Can any rule be "requested"? */
bool
ruleset_names_objects(const RuleSet *set)
{
	return requests_every_match(set) ||
		   (set->publications && publication_set_lists_tables(set->publications));
}

/* Call once every streamed table's rules have been resolved. */
void
ruleset_end_start(RuleSet *set)
{
	column_binding_freeze(set->parse_env->bindings);
}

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
match_table(RuleSet *set, const Lineage *lineage, Match *match)
{
	RelationName *table = lineage->table;
	RelationName *included =
		set->included ? table_set_highest_match(set->included, lineage) : table;
	Rule *rule = &match->rule;

	if (included == NULL || is_excluded(set, lineage))
		return false;

	rule->leaf = table;
	rule->named = table->is_partition ? included : table;
	rule->actions = set->actions;
	rule->requested = requests_every_match(set);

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

static Match *
derive(const Match *base, RelationName *source)
{
	Match *match = palloc(sizeof(Match));

	*match = *base;
	match->rule.source = source;
	if (match->coverage == NULL && match->rule.leaf->is_partition)
		match->rule.named = source;
	return match;
}

static List *
match_selects(RuleSet *set, const Lineage *lineage, const Match *base)
{
	List *matches = NIL;
	Match *by_query = NULL;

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
			Match *match;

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

static List *
match_rules(RuleSet *set, RelationName *table)
{
	Lineage *lineage = rule_lineage(table);
	Match base = {0};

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
	List *rules = match_rules(set, table);
	ListCell *cell;

	foreach (cell, rules)
		if (!((Rule *) lfirst(cell))->named->publishable)
			rules = foreach_delete_current(rules, cell);
	return rules;
}

/*
 * Returns the Rules that stream a table.  A partitioned table has no rows, but
 * it has rules where its name is what events carry, for the sake of TRUNCATE.
 */
List *
ruleset_match(RuleSet *set, RelationName *table)
{
	if (table->publishable)
		return match_rules(set, table);
	if (table->is_partition && table->kind == RELKIND_RELATION && table->unlogged)
		return match_unlogged_leaf(set, table);
	return NIL;
}

static Select
read_select(RuleSet *set, const Match *match, Relation named)
{
	if (match->rival != NULL)
		ereport(ERROR,
				errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("more than one query reads table \"%s\"", rel_label(match->rule.leaf)),
				errdetail("The query on \"%s\" covers it too.", rel_label(match->rival)),
				errhint("Keep one of the queries, or write ONLY before an inheritance parent."));
	if (match->query != NULL)
		return query_resolve(match->query, match->rule.source->relid, set->parse_env);
	if (match->view != NULL)
		return match->view->select;
	return (Select){.columns = rule_all_columns(named)};
}

static Expr *
to_leaf(Expr *expr, const RelationName *from, Relation leaf)
{
	return expr_expand_virtual(expr_map_to_leaf(expr, from->relid, leaf), leaf);
}

static void
require_published(const Rule *rule, Expr *expr, const Bitmapset *published)
{
	int hidden = bms_next_member(bms_difference(expr_input_columns(expr), published), -1);

	if (hidden >= 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				errmsg("column \"%s\" of table \"%s\" is not published",
					   get_attname(rule->leaf->relid, (AttrNumber) hidden, false),
					   rel_label(rule->named)),
				errdetail("A rule can output only from columns that the publication sends."),
				errhint("Leave the column out of the rule, or add it to the publication."));
}

static void
resolve_columns(const Match *match, List *selected, Relation leaf, Rule *rule)
{
	Bitmapset *published = match->coverage ? publication_columns(match->coverage, leaf) : NULL;
	List *exprs = NIL;
	ListCell *cell;

	/* All at once, so that the column map is built once. */
	foreach (cell, selected)
		exprs = lappend(exprs, ((RuleColumn *) lfirst(cell))->expr);
	exprs = (List *) expr_map_to_leaf((Expr *) exprs, rule->source->relid, leaf);

	foreach (cell, selected)
	{
		const RuleColumn *original = lfirst(cell);
		RuleColumn *column =
			rule_column(original->name, list_nth(exprs, foreach_current_index(cell)));
		Oid type = exprType((Node *) column->expr);

		if (match->coverage && original->implied && !bms_is_member(column->attnum, published))
			continue;
		if (column->attnum == 0 && get_typtype(type) == TYPTYPE_PSEUDO)
			ereport(ERROR,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("output column \"%s\" has pseudo-type %s",
						   column->name,
						   format_type_be(type)),
					errhint("Cast it to text, or build it with jsonb_build_object()."));
		column->expr = expr_expand_virtual(column->expr, leaf);
		if (match->coverage && !original->implied)
			require_published(rule, column->expr, published);
		rule->columns = lappend(rule->columns, column);
	}
	if (match->coverage)
		require_published(rule, rule->route, published);
}

static Expr *
resolve_route(RuleSet *set, Relation named)
{
	AttrNumber attnum = column_binding_resolve(set->parse_env->bindings, named, set->route_by);

	if (attnum == InvalidAttrNumber)
		column_binding_refuse_unknown(named, set->route_by, 0);
	return expr_column_var(named, attnum);
}

/* Fills in a matched rule's expressions, or raises an error. */
void
ruleset_resolve(RuleSet *set, Rule *rule, Relation leaf)
{
	const Match *match = (Match *) rule;
	Relation named = rel_open_unlocked(rule->named->relid);
	Select select = read_select(set, match, named);

	for (Action action = 0; action < NUM_ROW_ACTIONS && match->coverage; action++)
		rule->published[action] =
			expr_expand_virtual(publication_filter(match->coverage, action, leaf), leaf);
	rule->selection = to_leaf(select.filter, rule->source, leaf);
	if (set->row_filter)
		rule->row_filter =
			to_leaf(row_filter_source_resolve(set->row_filter, named, set->parse_env),
					rule->named,
					leaf);
	if (set->route_by)
		rule->route = to_leaf(resolve_route(set, named), rule->named, leaf);
	resolve_columns(match, select.columns, leaf, rule);
	RelationClose(named);
}

/*
 * rule_resolve.c
 *		Turns a matched rule into expressions on the leaf's columns.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "expr/unknown_column.h"
#include "rules/rule_link.h"
#include "rules/rule_mask.h"
#include "rules/rule_resolve.h"

/* The columns and the filter of the query or view, or else "*", in terms of its own table. */
static Select
read_select(RuleSet *set, const RuleMatch *match, Relation named)
{
	if (match->rival != NULL)
		ereport(ERROR,
				errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("more than one query reads table \"%s\"", rel_label(match->leaf)),
				errdetail("The query on \"%s\" covers it too.", rel_label(match->rival)),
				errhint("Keep one of the queries, or write ONLY before an inheritance parent."));
	if (match->query != NULL)
		return query_resolve(match->query, match->rule.source->relid, set->parse_env);
	if (match->view != NULL)
		return match->view->select;
	return (Select){.columns = rule_all_columns(named)};
}

/* Rewrites an expression on the leaf or an ancestor in terms of the leaf's stored columns. */
static Expr *
to_leaf(Expr *expr, const RelationName *from, Relation leaf)
{
	return expr_expand_virtual(expr_map_to_leaf(expr, from->relid, leaf), leaf);
}

/* Refuses an output expression that reads a column which the publications hide. */
static void
require_published(const RuleMatch *match, Expr *expr, const Bitmapset *published)
{
	int hidden = bms_next_member(bms_difference(expr_input_columns(expr), published), -1);

	if (hidden >= 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				errmsg("column \"%s\" of table \"%s\" is not published",
					   get_attname(match->leaf->relid, (AttrNumber) hidden, false),
					   rel_label(match->rule.named)),
				errdetail("A rule can output only from columns that the publication sends."),
				errhint("Leave the column out of the rule, or add it to the publication."));
}

/* Sets the rule's output columns from the selected ones. */
static void
resolve_columns(const RuleMatch *match, List *selected, Relation leaf, RuleMasker *masker,
				Rule *rule)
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
		rule_mask_column(masker, column);
		column->expr = expr_expand_virtual(column->expr, leaf);
		if (match->coverage && (!original->implied || masker != NULL))
			require_published(match, column->expr, published);
		rule->columns = lappend(rule->columns, column);
	}
	if (match->coverage)
		require_published(match, rule->route, published);
}

/* The column that option "route-by" names. */
Expr *
rule_resolve_route(RuleSet *set, Relation named)
{
	AttrNumber attnum = name_binding_column(set->parse_env->bindings, named, set->route_by);

	if (attnum == InvalidAttrNumber)
		unknown_column_error(named, set->route_by, NULL, -1);
	return expr_column_var(named, attnum);
}

/* Fills in the expressions of "rule", a copy of the match's, or raises an error. */
void
rule_resolve(RuleSet *set, const RuleMatch *match, Relation leaf, Rule *rule)
{
	Relation named = rel_open_unlocked(rule->named->relid);
	Select select = read_select(set, match, named);
	RuleMasker *masker = rule_mask_begin(set->masks, leaf, rule);
	bool is_judged = !match->is_shared && (match->step == NULL || match->step->hops == 0);

	for (Action action = 0; action < NUM_ROW_ACTIONS && match->coverage; action++)
		rule->published[action] =
			expr_expand_virtual(publication_filter(match->coverage, action, leaf), leaf);
	rule->selection = to_leaf(select.filter, rule->source, leaf);
	rule_link_resolve(set, match, &select, leaf, rule);
	if (set->row_filter && is_judged)
		rule->row_filter =
			to_leaf(row_filter_source_resolve(set->row_filter, named, set->parse_env),
					rule->named,
					leaf);
	if (set->route_by && is_judged)
	{
		Expr *column = expr_map_to_leaf(rule_resolve_route(set, named), rule->named->relid, leaf);

		rule->route = expr_expand_virtual(rule_mask_route(masker, column), leaf);
	}
	resolve_columns(match, select.columns, leaf, masker, rule);
	rule_mask_end(masker);
	RelationClose(named);
}

/* Refuses a filter that reads more than the rule sends, since the result would give that away. */
static void
require_sent_unmasked(const RuleSet *set, const RuleMatch *match, const Rule *rule)
{
	Bitmapset *hidden = expr_input_columns(rule->narrowing);
	ListCell *cell;

	foreach (cell, rule->columns)
	{
		const Expr *expr = ((RuleColumn *) lfirst(cell))->expr;

		if (IsA(expr, Var))
			hidden = bms_del_member(hidden, ((const Var *) expr)->varattno);
	}
	if (!bms_is_empty(hidden))
		ereport(
			ERROR,
			errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("cannot filter by column \"%s\" of table \"%s\"",
				   get_attname(match->leaf->relid, (AttrNumber) bms_next_member(hidden, -1), false),
				   rel_label(rule->named)),
			errdetail("Feed \"%s\" masks the column or leaves it out.", set->feed.name),
			errhint("Filter by columns that are sent as they are, or put the filter in the feed."));
}

/* Adds the row filter of a feed's reader, if it has one, to a resolved rule. */
void
rule_resolve_narrowing(RuleSet *set, const RuleMatch *match, Relation leaf, Rule *rule)
{
	const RuleSet *reader = set->feed.narrowing;
	Relation named;

	if (reader == NULL || reader->row_filter == NULL || rule->withheld != NULL)
		return;
	named = rel_open_unlocked(rule->named->relid);
	rule->narrowing =
		to_leaf(row_filter_source_resolve(reader->row_filter, named, reader->parse_env),
				rule->named,
				leaf);
	RelationClose(named);
	require_sent_unmasked(set, match, rule);
}

/*
 * rule.c
 *		Building blocks for the rule sources.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/rel.h"

#include "rules/rule.h"

/* Looks up a table's ancestors. */
Lineage *
rule_lineage(RelationName *table)
{
	Lineage *lineage = palloc(sizeof(Lineage));
	ListCell *cell;

	lineage->table = table;
	lineage->members = list_make1(table);
	foreach (cell, rel_ancestors(table->relid))
	{
		RelationName *ancestor = rel_lookup(lfirst_oid(cell));

		if (ancestor != NULL)
			lineage->members = lappend(lineage->members, ancestor);
	}
	return lineage;
}

/* A copy that has its own names, and shares the expressions. */
Rule *
rule_copy(const Rule *rule)
{
	Rule *copy = palloc(sizeof(Rule));

	*copy = *rule;
	copy->named = rel_name_copy(rule->named);
	copy->source = rule->source == rule->named ? copy->named : rel_name_copy(rule->source);
	copy->view_name = rule->view_name ? pstrdup(rule->view_name) : NULL;
	return copy;
}

/* Makes an output column. */
RuleColumn *
rule_column(const char *name, Expr *expr)
{
	RuleColumn *column = palloc0(sizeof(RuleColumn));

	column->name = pstrdup(name);
	column->expr = expr;
	if (IsA(expr, Var))
		column->attnum = ((Var *) expr)->varattno;
	return column;
}

/* The RuleColumns that "*" stands for. */
List *
rule_all_columns(Relation relation)
{
	TupleDesc desc = RelationGetDescr(relation);
	List *columns = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		RuleColumn *column;

		if (attribute->attisdropped)
			continue;
		column =
			rule_column(NameStr(attribute->attname), expr_column_var(relation, attribute->attnum));
		column->implied = true;
		columns = lappend(columns, column);
	}
	return columns;
}

/* All that a row must satisfy; NULL if every row does. */
Expr *
rule_filter(const Rule *rule, Action action)
{
	Node *filter = make_and_qual((Node *) rule->published[action], (Node *) rule->row_filter);

	filter = make_and_qual(filter, (Node *) rule->path_filter);
	filter = make_and_qual(filter, (Node *) rule->selection);

	/* Last, so that no row outside the feed can make it raise an error. */
	return (Expr *) make_and_qual(filter, (Node *) rule->narrowing);
}

/* The same as SQL, and with the rule's path in full, where the stream may do with less. */
const char *
rule_deparse_filter(const Rule *rule, const RelationName *leaf, Action action)
{
	Rule own = *rule;
	Expr *filter;

	own.path_filter = NULL;
	filter = rule_filter(&own, action);
	return link_deparse_where(rule->path, filter, leaf);
}

/* What gives a rule's rows their route, on whichever table; NULL if they have none. */
Expr *
rule_final_route(const Rule *rule)
{
	return rule->link ? link_final_route(rule->link) : rule->route;
}

/* Refuses more rules, or names in a list, than the documented limit. */
void
rule_check_count(int count)
{
	if (count > MAX_RULES)
		ereport(
			ERROR,
			errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("more than %d rules", MAX_RULES),
			errhint(
				"Use a pattern such as \"schema.*\" for many tables, and option \"route-by\" for many tenants."));
}

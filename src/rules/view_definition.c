/*
 * view_definition.c
 *		Reads a view's definition as a rule.
 */
#include "postgres.h"

#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/rel.h"

#include "expr/expr_safety.h"
#include "rules/view_definition.h"

/* An error context callback. */
static void
name_view_in_error(void *name)
{
	errcontext("view %s", (const char *) name);
}

/* Refuses a construct if the view has it. */
static void
refuse_if(bool present, const char *construct, const char *hint)
{
	if (present)
		expr_refuse(NULL, -1, construct, hint);
}

/* Refuses all but the select list, FROM and WHERE. */
static void
refuse_clauses(const Query *query)
{
	const char *in_copy = "Stream the rows, and apply it to the copy.";

	refuse_if(query->setOperations != NULL,
			  "UNION, INTERSECT or EXCEPT",
			  "Make a view of each part.");
	refuse_if(query->cteList != NIL, "WITH", "Select from the table directly.");
	refuse_if(query->distinctClause != NIL, "DISTINCT", in_copy);
	refuse_if(query->groupClause != NIL || query->groupingSets != NIL, "GROUP BY", in_copy);
	refuse_if(query->havingQual != NULL, "HAVING", in_copy);
	refuse_if(query->hasWindowFuncs, "a window function", in_copy);
	refuse_if(query->limitCount != NULL, "LIMIT", "Choose the rows with WHERE.");
	refuse_if(query->limitOffset != NULL, "OFFSET", "Choose the rows with WHERE.");
	refuse_if(query->sortClause != NIL, "ORDER BY", "Leave it out; events come in commit order.");
	refuse_if(query->rowMarks != NIL, "FOR UPDATE or FOR SHARE", "Leave it out.");
}

/* The range table index of the view's one table.  Before 16 the view itself has entries too. */
static int
only_table(const Query *query)
{
	List *from = query->jointree->fromlist;
	RangeTblEntry *entry;
	int index;

	refuse_if(from == NIL, "SELECT without FROM", "Select from a table.");
	refuse_if(list_length(from) > 1 || !IsA(linitial(from), RangeTblRef),
			  "a join",
			  "Make a view for each table, and join the copies.");
	index = linitial_node(RangeTblRef, from)->rtindex;
	entry = list_nth(query->rtable, index - 1);
	refuse_if(entry->rtekind == RTE_SUBQUERY, "a subquery", "Select from the table directly.");
	refuse_if(entry->rtekind != RTE_RELATION,
			  "a function or VALUES in FROM",
			  "Select from the table directly.");
	refuse_if(entry->tablesample != NULL, "TABLESAMPLE", "Choose the rows with WHERE.");
	return index;
}

/* Checks a stored expression for safety, and returns a copy whose Vars have RULE_VARNO. */
static Expr *
adopt(Node *stored, int table_index)
{
	Node *expr;

	expr_check_safety(NULL, stored);
	expr = copyObject(stored);
	if (table_index != RULE_VARNO)
		ChangeVarNodes(expr, table_index, RULE_VARNO, 0);
	return (Expr *) expr;
}

/* A copy of the view's query, since an invalidation can free the relcache's own. */
static Query *
copy_view_query(Relation relation)
{
	/* CREATE VIEW and DROP VIEW each take several commands. */
	if (relation->rd_rules == NULL)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("view \"%s\" is being created or dropped",
					   RelationGetRelationName(relation)),
				errhint("Try again."));
	return copyObject(get_view_query(relation));
}

/* Refuses a view on anything but a table whose rows are in the WAL, or could be. */
static void
require_table(const RelationName *table, bool tolerates_unlogged)
{
	if (table == NULL)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the view's table was dropped concurrently"),
				errhint("Try again."));
	if (!(table->unlogged && tolerates_unlogged))
		rel_require_publishable(table);
}

/* Fills in the view's table, columns and filter. */
static void
read_definition(View *view, Relation relation, bool tolerates_unlogged)
{
	Query *query = copy_view_query(relation);
	RangeTblEntry *entry;
	ListCell *cell;
	int index;

	refuse_clauses(query);
	index = only_table(query);
	entry = list_nth(query->rtable, index - 1);
	view->table = entry->relid;
	view->with_descendants = entry->inh;
	require_table(rel_lookup_untracked(entry->relid), tolerates_unlogged);

	/* ALTER VIEW renames a column in the descriptor alone. */
	foreach (cell, query->targetList)
	{
		TargetEntry *target = lfirst_node(TargetEntry, cell);
		Expr *expr = adopt((Node *) target->expr, index);

		view->select.columns =
			lappend(view->select.columns,
					rule_column(NameStr(TupleDescAttr(RelationGetDescr(relation), target->resno - 1)
											->attname),
								expr));
	}
	view->select.filter = adopt(query->jointree->quals, index);
}

/*
 * Reads a view, and raises an error if it is unusable as a rule.  This records no
 * dependency on the view or its table, so that one view's change outdates no other.
 */
View *
view_read(const RelationName *name, bool tolerates_unlogged)
{
	View *view = palloc0(sizeof(View));
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = name_view_in_error,
									.arg = rel_quoted_name(name)};
	Relation relation = rel_open_untracked(name->relid);

	view->oid = name->relid;
	view->name = context.arg;
	error_context_stack = &context;
	read_definition(view, relation, tolerates_unlogged);
	error_context_stack = context.previous;
	RelationClose(relation);
	return view;
}

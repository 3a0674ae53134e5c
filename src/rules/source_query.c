/*
 * source_query.c
 *		The "query" option as a rule source.
 *
 * The text is parsed once, and analyzed against the table as it is whenever a
 * plan is built.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_target.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "expr/expr_parse.h"
#include "expr/expr_safety.h"
#include "rules/source_query.h"
#include "rules/subquery.h"

struct QueryRule
{
	const char *text; /* the whole option value, which positions refer to */
	SelectStmt *select;
	RangeVar *from;
	LinkSet *links;
};

struct QuerySet
{
	TableSet *tables;
	int count;
};

/* The one table in a query's FROM.  Anything else there is refused. */
static RangeVar *
only_table(ExprParser *parser, const SelectStmt *select)
{
	const char *one_table =
		"Write a query for each table, separated by semicolons, and join the copies.";
	ParseState *pstate = parser->pstate;
	Node *from;

	if (select->fromClause == NIL)
		expr_refuse(pstate,
					exprLocation((Node *) select->targetList),
					"SELECT without FROM",
					"Select from a table.");
	if (list_length(select->fromClause) > 1)
		expr_refuse(pstate, exprLocation(lsecond(select->fromClause)), "a join", one_table);

	from = linitial(select->fromClause);
	if (IsA(from, JoinExpr))
		expr_refuse(pstate, exprLocation(((JoinExpr *) from)->rarg), "a join", one_table);
	if (IsA(from, RangeSubselect))
		expr_refuse(pstate,
					exprLocation(
						(Node *) ((SelectStmt *) ((RangeSubselect *) from)->subquery)->targetList),
					"a subquery",
					"Select from the table directly.");
	if (!IsA(from, RangeVar))
		expr_refuse(pstate,
					exprLocation(from),
					IsA(from, RangeTableSample) ? "TABLESAMPLE" : "a function in FROM",
					"Select from the table directly.");
	if (((RangeVar *) from)->catalogname != NULL)
		expr_refuse(pstate, exprLocation(from), "a database name", "Write schema.table.");
	if (((RangeVar *) from)->alias != NULL && ((RangeVar *) from)->alias->colnames != NIL)
		expr_refuse(pstate,
					exprLocation(from),
					"a column alias list",
					"Rename columns with AS in the select list.");
	return (RangeVar *) from;
}

/* Checks the form of one statement. */
static QueryRule *
read_statement(ExprParser *parser, const RawStmt *statement, LinkSet *links)
{
	QueryRule *query = palloc(sizeof(QueryRule));

	if (!IsA(statement->stmt, SelectStmt))
		expr_refuse(parser->pstate,
					statement->stmt_location,
					"a statement other than SELECT",
					"Write SELECT ... FROM table WHERE ..., or TABLE table.");
	query->text = parser->pstate->p_sourcetext;
	query->select = (SelectStmt *) statement->stmt;
	expr_parse_refuse_clauses(parser, query->select);
	query->from = only_table(parser, query->select);
	query->links = links;
	subquery_add_names(parser, links, query->select->whereClause);
	return query;
}

/* Parses one value of the option into a list of QueryRules. */
static List *
read_text(const char *text, ParseEnv *env, LinkSet *links)
{
	ExprParser parser;
	List *queries = NIL;
	ListCell *cell;

	expr_parse_begin(&parser, env, "query", text);
	foreach (cell, expr_parse_raw(&parser, RAW_PARSE_DEFAULT))
		queries = lappend(queries, read_statement(&parser, lfirst(cell), links));
	expr_parse_end(&parser);

	if (queries == NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" is empty", "query"),
				errhint("Give it a value, or leave it out."));
	return queries;
}

/* Refuses a bad query now, even if other options leave it no table to stream. */
static void
check_query(const QueryRule *query, Oid relid, ParseEnv *env)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode query", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);

	(void) query_resolve(query, relid, env);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}

/* Files a query under its table's name. */
static void
add_query(QuerySet *set, QueryRule *query, ParseEnv *env)
{
	NamePattern pattern = {query->from->schemaname, query->from->relname, !query->from->inh};
	RelationName *table = NULL;

	if (env->options->is_stored)
		table_set_add_name(set->tables, &pattern, query);
	else
		table = table_set_add(set->tables, "query", &pattern, query);
	if (table == NULL)
		return;
	if (query_find(set, table, false) != query)
		ereport(ERROR,
				errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("more than one query reads table \"%s\"", rel_label(table)),
				errhint("Combine them, or make them views, of which a table may have several."));

	/* Otherwise this waits for the table's plan, where a missing column can be excused. */
	if (!env->options->missing_ok)
		check_query(query, table->relid, env);
}

/* Parses the option's values, and checks them against the catalogs. */
QuerySet *
query_set_create(List *texts, ParseEnv *env, LinkSet *links)
{
	QuerySet *set = palloc(sizeof(QuerySet));
	List *queries = NIL;
	ListCell *cell;

	foreach (cell, texts)
		queries = list_concat(queries, read_text(lfirst(cell), env, links));
	set->count = list_length(queries);
	rule_check_count(set->count);

	set->tables = table_set_create(TABLES_INCLUDED, env->options->missing_ok);
	foreach (cell, queries)
	{
		CHECK_FOR_INTERRUPTS();
		add_query(set, lfirst(cell), env);
	}
	return set;
}

/* The number of queries. */
int
query_set_count(const QuerySet *set)
{
	return set->count;
}

/* The tables that the queries read. */
TableSet *
query_set_tables(const QuerySet *set)
{
	return set->tables;
}

/* The query that reads the table, and if "as_ancestor" its descendants too. */
const QueryRule *
query_find(const QuerySet *set, const RelationName *table, bool as_ancestor)
{
	void *query = NULL;

	(void) table_set_find(set->tables, table, as_ancestor, &query);
	return query;
}

/* Turns a select list into RuleColumns. */
static List *
resolve_targets(ExprParser *parser, List *targets)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, targets)
	{
		ResTarget *target = lfirst_node(ResTarget, cell);

		if (expr_parse_is_star(parser, target->val))
			columns = list_concat(columns, rule_all_columns(parser->relation));
		else
			columns = lappend(columns,
							  rule_column(target->name ? target->name : FigureColname(target->val),
										  expr_parse_value(parser, target->val)));
		if (list_length(columns) > MaxTupleAttributeNumber)
			ereport(ERROR,
					errcode(ERRCODE_TOO_MANY_COLUMNS),
					errmsg("a query can have at most %d columns", MaxTupleAttributeNumber),
					errhint("Select fewer columns."));
	}
	return columns;
}

/* Refuses two output columns of one name. */
static void
check_distinct_names(List *columns)
{
	for (int i = 1; i < list_length(columns); i++)
	{
		const char *name = ((RuleColumn *) list_nth(columns, i))->name;

		for (int j = 0; j < i; j++)
			if (strcmp(name, ((RuleColumn *) list_nth(columns, j))->name) == 0)
				ereport(ERROR,
						errcode(ERRCODE_DUPLICATE_COLUMN),
						errmsg("output column \"%s\" is specified more than once", name),
						errhint("Give each column a name of its own with AS."));
	}
}

/* Analyzes a query against its table's present columns. */
Select
query_resolve(const QueryRule *query, Oid relid, ParseEnv *env)
{
	ExprParser parser;
	Select select = {0};

	expr_parse_begin(&parser, env, "query", query->text);
	parser.relation = rel_open_unlocked(relid);
	parser.from = query->from;
	select.columns = resolve_targets(&parser, query->select->targetList);
	check_distinct_names(select.columns);
	subquery_resolve_where(&parser, query->links, query->select->whereClause, &select);
	RelationClose(parser.relation);
	expr_parse_end(&parser);
	return select;
}

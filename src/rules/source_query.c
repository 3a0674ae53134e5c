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
#include "rules/table_set.h"

struct QueryRule
{
	const char *text; /* the whole option value, which positions refer to */
	SelectStmt *select;
	RangeVar *from;
};

struct QuerySet
{
	TableSet *tables;
	int count;
};

static RangeVar *
only_table(Analysis *analysis, const SelectStmt *select)
{
	const char *one_table =
		"Write a query for each table, separated by semicolons, and join the copies.";
	ParseState *pstate = analysis->pstate;
	Node *from;

	if (select->fromClause == NIL)
		vet_refuse(pstate,
				   exprLocation((Node *) select->targetList),
				   "SELECT without FROM",
				   "Select from a table.");
	if (list_length(select->fromClause) > 1)
		vet_refuse(pstate, exprLocation(lsecond(select->fromClause)), "a join", one_table);

	from = linitial(select->fromClause);
	if (IsA(from, JoinExpr))
		vet_refuse(pstate, exprLocation(((JoinExpr *) from)->rarg), "a join", one_table);
	if (IsA(from, RangeSubselect))
		vet_refuse(pstate,
				   exprLocation(
					   (Node *) ((SelectStmt *) ((RangeSubselect *) from)->subquery)->targetList),
				   "a subquery",
				   "Select from the table directly.");
	if (!IsA(from, RangeVar))
		vet_refuse(pstate,
				   exprLocation(from),
				   IsA(from, RangeTableSample) ? "TABLESAMPLE" : "a function in FROM",
				   "Select from the table directly.");
	if (((RangeVar *) from)->catalogname != NULL)
		vet_refuse(pstate, exprLocation(from), "a database name", "Write schema.table.");
	if (((RangeVar *) from)->alias != NULL && ((RangeVar *) from)->alias->colnames != NIL)
		vet_refuse(pstate,
				   exprLocation(from),
				   "a column alias list",
				   "Rename columns with AS in the select list.");
	return (RangeVar *) from;
}

static QueryRule *
read_statement(Analysis *analysis, const RawStmt *statement)
{
	QueryRule *query = palloc(sizeof(QueryRule));

	if (!IsA(statement->stmt, SelectStmt))
		vet_refuse(analysis->pstate,
				   statement->stmt_location,
				   "a statement other than SELECT",
				   "Write SELECT ... FROM table WHERE ..., or TABLE table.");
	query->text = analysis->pstate->p_sourcetext;
	query->select = (SelectStmt *) statement->stmt;
	analyze_refuse_clauses(analysis, query->select);
	query->from = only_table(analysis, query->select);
	return query;
}

static List *
read_text(const char *text)
{
	Analysis analysis;
	List *queries = NIL;
	ListCell *cell;

	analyze_begin(&analysis, "query", text);
	foreach (cell, analyze_parse(&analysis, RAW_PARSE_DEFAULT))
		queries = lappend(queries, read_statement(&analysis, lfirst(cell)));
	analyze_end(&analysis);

	if (queries == NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" is empty", "query"),
				errhint("Give it a value, or leave it out."));
	return queries;
}

static void
add_query(QuerySet *set, QueryRule *query, ColumnPins *pins)
{
	NamePattern pattern = {query->from->schemaname, query->from->relname, !query->from->inh};
	RelationName *table = tables_add(set->tables, "query", &pattern, query);
	MemoryContext scratch;
	MemoryContext previous;

	if (query_find(set, table, false) != query)
		ereport(ERROR,
				errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("more than one query reads table \"%s\"", relations_label(table)),
				errhint("Combine them, or make them views, of which a table may have several."));

	/* Refuses a bad query now, and pins the columns that it names. */
	scratch =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode query", ALLOCSET_DEFAULT_SIZES);
	previous = MemoryContextSwitchTo(scratch);
	(void) query_resolve(query, table->relid, pins);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}

QuerySet *
query_set_create(List *texts, ColumnPins *pins)
{
	QuerySet *set = palloc(sizeof(QuerySet));
	List *queries = NIL;
	ListCell *cell;

	foreach (cell, texts)
		queries = list_concat(queries, read_text(lfirst(cell)));
	set->count = list_length(queries);
	rule_check_count(set->count);

	set->tables = tables_create();
	foreach (cell, queries)
	{
		CHECK_FOR_INTERRUPTS();
		add_query(set, lfirst(cell), pins);
	}
	return set;
}

int
query_set_count(const QuerySet *set)
{
	return set->count;
}

/* The query that reads the table, and if "as_ancestor" its descendants too. */
const QueryRule *
query_find(const QuerySet *set, const RelationName *table, bool as_ancestor)
{
	void *query = NULL;

	(void) tables_find(set->tables, table, as_ancestor, &query);
	return query;
}

static List *
resolve_targets(Analysis *analysis, List *targets)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, targets)
	{
		ResTarget *target = lfirst_node(ResTarget, cell);

		if (analyze_is_star(analysis, target->val))
			columns = list_concat(columns, rule_all_columns(analysis->relation));
		else
			columns = lappend(columns,
							  rule_column(target->name ? target->name : FigureColname(target->val),
										  analyze_value(analysis, target->val)));
		if (list_length(columns) > MaxTupleAttributeNumber)
			ereport(ERROR,
					errcode(ERRCODE_TOO_MANY_COLUMNS),
					errmsg("a query can have at most %d columns", MaxTupleAttributeNumber),
					errhint("Select fewer columns."));
	}
	return columns;
}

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

Select
query_resolve(const QueryRule *query, Oid relid, ColumnPins *pins)
{
	Analysis analysis;
	Select select = {0};

	analyze_begin(&analysis, "query", query->text);
	analysis.relation = relations_open(relid);
	analysis.from = query->from;
	analysis.pins = pins;
	select.columns = resolve_targets(&analysis, query->select->targetList);
	check_distinct_names(select.columns);
	if (query->select->whereClause != NULL)
		select.filter = analyze_predicate(&analysis, query->select->whereClause);
	RelationClose(analysis.relation);
	analyze_end(&analysis);
	return select;
}

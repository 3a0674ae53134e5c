/*
 * partition_bound.c
 *		Says which rows a partition can hold, in terms of a rule's output.
 *
 * A condition that we cannot or must not give is left out.  What remains is still
 * true of all the partition's rows, and so safe to repair by.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_partitioned_table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/plannodes.h"
#include "optimizer/optimizer.h"
#include "partitioning/partbounds.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "base/fixed_gucs.h"
#include "base/try_catch.h"
#include "ddl/partition_bound.h"
#include "lookup/rowtype_cache.h"
#include "lookup/type_components.h"

/* With more stale partitions than this, "where" is left out. */
#define MAX_WHERE_PARTITIONS 100

/*
 * A bound from before the DDL is used after it, when a type or collation in it may
 * be gone.  The server then raises an internal error, and we do without the bound.
 */
#define CATCH_OUTDATED_BOUND (CATCH_SERVER_ERRORS | CATCH_IN_SUBXACT | CATCH_UNCLASSIFIED)

/* The arguments and result of refute_filters(). */
typedef struct Refutation
{
	List *conditions;
	List *filters;
	bool refuted;
} Refutation;

/* The arguments of narrow_notice(). */
typedef struct Narrowing
{
	Notice notice;
	List *partitions;
} Narrowing;

/* A rule's output columns, in the current memory context. */
VisibleColumns
partition_visible_columns(const RulePlan *rule)
{
	int count = rule->shape.ncolumns;
	const char **names = palloc(count * sizeof(char *));
	AttrNumber *attnums = palloc(count * sizeof(AttrNumber));

	for (int i = 0; i < count; i++)
	{
		names[i] = pstrdup(rule->shape.columns[i].name);
		attnums[i] = rule->columns.attnums[i];
	}
	return (VisibleColumns){count, names, attnums};
}

/* A column of a syscache's row for a relation, as text, or NULL. */
static char *
fetch_node_text(int cache, Oid relid, AttrNumber attnum)
{
	HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(relid));
	char *node = NULL;
	Datum value;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	value = SysCacheGetAttr(cache, tuple, attnum, &isnull);
	if (!isnull)
		node = TextDatumGetCString(value);
	ReleaseSysCache(tuple);
	return node;
}

/*
 * A table's partition key, or NULL if working with it could run a user's code or
 * lock a row type.  The server plans its expressions, and compares its bounds.
 */
static PartitionKey
safe_partition_key(Relation parent)
{
	char *exprs =
		fetch_node_text(PARTRELID, RelationGetRelid(parent), Anum_pg_partitioned_table_partexprs);
	PartitionKey key;

	if (exprs != NULL && rule_plan_calls_extension(stringToNode(exprs), NULL))
		return NULL;
	key = RelationGetPartitionKey(parent);
	for (int i = 0; key != NULL && i < key->partnatts; i++)
		if (key->partsupfunc[i].fn_oid >= FirstNormalObjectId ||
			rowtypes_append(NIL, key->parttypid[i]) != NIL ||
			type_comparators(key->parttypid[i]) != NIL)
			return NULL;
	return key;
}

/* The conditions that a partition's bound sets, on its parent's columns. */
static List *
bound_conditions(Oid child, Oid parent_oid)
{
	Relation parent = rel_open_unlocked(parent_oid);
	PartitionKey key = safe_partition_key(parent);
	char *bound = fetch_node_text(RELOID, child, Anum_pg_class_relpartbound);
	List *conditions = NIL;

	/* The test of a hash bound needs the parent's OID, which means nothing to a copy. */
	if (key != NULL && key->strategy != PARTITION_STRATEGY_HASH && bound != NULL)
		conditions = get_qual_from_partbound(parent, stringToNode(bound));
	RelationClose(parent);
	return conditions;
}

/* Conditions that all rows of a leaf meet by being where it is below "top", on its own columns. */
List *
partition_conditions(Oid leaf_oid, Oid top)
{
	Relation leaf = rel_open_unlocked(leaf_oid);
	int settings_level = fixed_gucs_push();
	List *conditions = NIL;
	Oid child = leaf_oid;
	ListCell *cell;

	foreach (cell, rel_ancestors(leaf_oid))
	{
		Oid parent = lfirst_oid(cell);

		if (child == top)
			break;
		conditions = list_concat((List *) expr_map_to_leaf((Expr *) bound_conditions(child, parent),
														   parent,
														   leaf),
								 conditions);
		child = parent;
	}
	fixed_gucs_pop(settings_level);
	RelationClose(leaf);
	return conditions;
}

/* Tries to prove that the conditions contradict each of the filters, for try_catch(). */
static void
refute_filters(void *arg)
{
	Refutation *proof = arg;
	int settings_level = fixed_gucs_push();
	List *conditions = (List *) eval_const_expressions(NULL, (Node *) proof->conditions);
	bool refuted = true;
	ListCell *cell;

	foreach (cell, proof->filters)
		refuted = refuted && predicate_refuted_by(list_make1(lfirst(cell)), conditions, true);
	fixed_gucs_pop(settings_level);
	proof->refuted = refuted;
}

/* Do the conditions rule out that a row passes any of the filters?  A NULL filter passes all. */
bool
partition_is_filtered_out(List *conditions, List *filters)
{
	Refutation proof = {conditions, filters};

	if (conditions != NIL && !list_member_ptr(filters, NULL))
		(void) try_catch(refute_filters, &proof, CATCH_OUTDATED_BOUND);
	return proof.refuted;
}

/* Renumbers an expression's columns as positions in the output.  NULL if any is not there. */
static Node *
to_output_positions(Node *expr, const VisibleColumns *columns)
{
	AttrMap *map = make_attrmap(MaxHeapAttributeNumber);
	Bitmapset *inputs = expr_input_columns((Expr *) expr);
	bool whole_row;

	for (int i = columns->count - 1; i >= 0; i--)
		if (columns->attnums[i] > 0)
			map->attnums[columns->attnums[i] - 1] = (AttrNumber) (i + 1);
	for (int attnum = -1; expr != NULL && (attnum = bms_next_member(inputs, attnum)) >= 0;)
		if (attnum == 0 || map->attnums[attnum - 1] == 0)
			expr = NULL;
	expr = map_variable_attnos(expr, RULE_VARNO, 0, map, InvalidOid, &whole_row);
	free_attrmap(map);
	return expr;
}

/*
 * Prints such an expression as SQL.  deparse_context_for() would lock a table, so
 * the columns are presented as those of a VALUES list, as EXPLAIN would see one.
 */
static char *
deparse(Node *expr, const VisibleColumns *columns)
{
	RangeTblEntry *output = makeNode(RangeTblEntry);
	PlannedStmt *statement = makeNode(PlannedStmt);
	int settings_level = fixed_gucs_push_qualifying();
	char *sql;

	output->rtekind = RTE_VALUES;
	output->eref = makeAlias("output", NIL);
	for (int i = 0; i < columns->count; i++)
		output->eref->colnames =
			lappend(output->eref->colnames, makeString(pstrdup(columns->names[i])));
	statement->rtable = list_make1(output);
	sql = deparse_expression(expr,
							 deparse_context_for_plan_tree(statement, list_make1(NULL)),
							 false,
							 false);
	fixed_gucs_pop(settings_level);
	return sql;
}

/* Those of the conditions that the output can be tested for, as SQL, or NULL if there are none. */
static char *
partition_where(List *conditions, const VisibleColumns *columns)
{
	List *visible = NIL;
	bool narrows = false;
	ListCell *cell;

	foreach (cell, conditions)
	{
		Node *condition = to_output_positions(lfirst(cell), columns);

		if (condition == NULL)
			continue;
		visible = list_append_unique(visible, condition);
		narrows |= !IsA(condition, NullTest) || ((NullTest *) condition)->nulltesttype == IS_NULL;
	}
	return narrows ? deparse((Node *) make_ands_explicit(visible), columns) : NULL;
}

/* Are two values that an operator finds equal the same in every byte? */
static bool
is_exact_equality(const OpExpr *comparison)
{
	switch (get_opcode(comparison->opno))
	{
		case F_BOOLEQ:
		case F_DATE_EQ:
		case F_ENUM_EQ:
		case F_INT2EQ:
		case F_INT4EQ:
		case F_INT8EQ:
		case F_UUID_EQ:
			return true;
		case F_TEXTEQ:
			return get_collation_isdeterministic(comparison->inputcollid);
		default:
			return false;
	}
}

/* The one value that the conditions allow a column, or NULL. */
static const Const *
partition_only_value(List *conditions, AttrNumber attnum)
{
	ListCell *cell;

	foreach (cell, conditions)
	{
		const OpExpr *comparison = lfirst(cell);
		Node *column;

		if (!IsA(comparison, OpExpr) || !is_exact_equality(comparison))
			continue;
		column = linitial(comparison->args);
		if (IsA(column, RelabelType))
			column = (Node *) ((RelabelType *) column)->arg;
		if (IsA(column, Var) && ((Var *) column)->varattno == attnum &&
			IsA(lsecond(comparison->args), Const))
			return lsecond(comparison->args);
	}
	return NULL;
}

/* Sets a notice's "where" to all the rows, if each set of them can be told from the rest. */
static void
narrow_to_where(Notice *notice, List *partitions)
{
	List *predicates = NIL;
	StringInfoData where;
	ListCell *cell;

	foreach (cell, partitions)
	{
		const PartitionRows *rows = lfirst(cell);
		char *predicate = partition_where(rows->conditions, &rows->columns);

		if (predicate == NULL || list_length(predicates) == MAX_WHERE_PARTITIONS)
			return;
		predicates = list_append_unique(predicates, makeString(predicate));
	}
	initStringInfo(&where);
	foreach (cell, predicates)
		appendStringInfo(&where, "%s%s", where.len > 0 ? " OR " : "", strVal(lfirst(cell)));
	notice->where = list_length(predicates) > 1 ? psprintf("(%s)", where.data) : where.data;
}

/* Sets a notice's "route", if all the rows have the same. */
static void
narrow_to_route(Notice *notice, List *partitions)
{
	const Const *route = NULL;
	ListCell *cell;

	foreach (cell, partitions)
	{
		const PartitionRows *rows = lfirst(cell);
		const Const *value = partition_only_value(rows->conditions, rows->route_attnum);

		if (value == NULL || (route != NULL && !equal(route, value)))
			return;
		route = value;
	}
	notice->route_type = ((PartitionRows *) linitial(partitions))->route_type;
	notice->route = (Cell){route->constvalue, CELL_VALUE};
}

/* Does both, for try_catch(). */
static void
narrow_notice(void *arg)
{
	Narrowing *narrowing = arg;

	narrow_to_where(&narrowing->notice, narrowing->partitions);
	narrow_to_route(&narrowing->notice, narrowing->partitions);
}

/* Narrows a stale notice to a list of PartitionRows, as far as the output allows. */
void
partition_narrow_notice(Notice *notice, List *partitions)
{
	Narrowing narrowing = {*notice, partitions};

	if (partitions != NIL && ((PartitionRows *) linitial(partitions))->conditions != NIL &&
		try_catch(narrow_notice, &narrowing, CATCH_OUTDATED_BOUND) == NULL)
		*notice = narrowing.notice;
}

/*
 * Prints a table's partition key as PARTITION BY has it, for the output of the
 * table or a partition.  Returns NULL unless all of the key is there.
 */
static char *
describe_key(Oid relid, Oid member_oid, const VisibleColumns *columns)
{
	Relation table = rel_open_unlocked(relid);
	Relation member = rel_open_unlocked(member_oid);
	PartitionKey key = safe_partition_key(table);
	char *text = NULL;

	for (int i = 0, nexprs = 0; key != NULL && i < key->partnatts; i++)
	{
		bool is_column = key->partattrs[i] != 0;
		Expr *expr = is_column ? expr_column_var(table, key->partattrs[i])
							   : list_nth(key->partexprs, nexprs++);
		Node *visible =
			to_output_positions((Node *) expr_map_to_leaf(expr, relid, member), columns);
		char *item;

		if (visible == NULL)
		{
			text = NULL;
			break;
		}
		item = psprintf(is_column ? "%s" : "(%s)", deparse(visible, columns));
		text = text ? psprintf("%s, %s", text, item) : item;
	}
	if (text != NULL)
		text = psprintf("%s (%s)",
						key->strategy == PARTITION_STRATEGY_HASH   ? "HASH"
						: key->strategy == PARTITION_STRATEGY_LIST ? "LIST"
																   : "RANGE",
						text);
	RelationClose(member);
	RelationClose(table);
	return text;
}

/* A table's place among partitions, as far as that shows nothing of a hidden column. */
Partitioning
partition_describe(const RelationName *table, const VisibleColumns *columns)
{
	List *parents = table->is_partition ? rel_parents(table->relid, NULL) : NIL;
	Partitioning partitioning = {0};

	if (table->kind == RELKIND_PARTITIONED_TABLE)
		partitioning.key = describe_key(table->relid, table->relid, columns);
	if (parents != NIL && describe_key(linitial_oid(parents), table->relid, columns) != NULL)
	{
		RelationName *parent = rel_require(linitial_oid(parents));

		partitioning.parent_schema = parent->schema;
		partitioning.parent_table = parent->name;
		partitioning.bound =
			deparse(stringToNode(fetch_node_text(RELOID, table->relid, Anum_pg_class_relpartbound)),
					columns);
	}
	return partitioning;
}

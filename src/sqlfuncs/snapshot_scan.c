/*
 * snapshot_scan.c
 *		Reads the rows of one leaf that its rules might admit.
 *
 * The planner sees the whole filter, so that it can choose an index or rule the
 * leaf out.  But the rules judge each row again, so the scan may return too
 * many, and conditions that could raise an error are taken out of its plan:
 * they fail only where on-error applies and no value is quoted.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "jit/jit.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "parser/parse_relation.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/fixed_gucs.h"
#include "base/try_catch.h"
#include "sqlfuncs/snapshot_scan.h"

/* With more alternatives than this, planning can outlast a full scan. */
#define MAX_PUSHED_FILTERS 1000

static const char *const source_text = "filterdecode.snapshot() scan";

typedef struct Planning
{
	const TablePlan *plan;
	Relation leaf;
	Expr *filter;
	PlannedStmt *statement;
} Planning;

static Bitmapset *
needed_columns(const TablePlan *plan)
{
	Bitmapset *needed = NULL;

	for (const RulePlan *rule = plan->rules; rule < plan->rules + plan->nrules; rule++)
	{
		if (rule->filter.predicates[ACTION_INSERT] != NULL)
			needed = bms_add_members(needed, rule->filter.predicates[ACTION_INSERT]->inputs);
		if (rule->filter.route != NULL)
			needed = bms_add_members(needed, rule->filter.route->inputs);
		for (int i = 0; i < rule->columns.count; i++)
			needed = bms_add_members(needed, rule->columns.columns[i].inputs);
	}
	return needed;
}

static List *
target_list(const TablePlan *plan, Relation leaf)
{
	Bitmapset *needed = needed_columns(plan);
	List *targets = NIL;

	for (AttrNumber attnum = 1; attnum <= bms_prev_member(needed, -1); attnum++)
	{
		Expr *value = bms_is_member(attnum, needed)
						  ? expr_column_var(leaf, attnum)
						  : (Expr *) makeNullConst(BOOLOID, -1, InvalidOid);

		targets = lappend(targets, makeTargetEntry(value, attnum, NULL, false));
	}
	return targets;
}

/* What a row must satisfy for any rule to admit it, or NULL. */
static Expr *
combined_filter(const TablePlan *plan)
{
	List *filters = NIL;

	if (plan->nrules > MAX_PUSHED_FILTERS)
		return NULL;
	for (int i = 0; i < plan->nrules; i++)
	{
		const CompiledExpr *predicate = plan->rules[i].filter.predicates[ACTION_INSERT];

		if (predicate == NULL)
			return NULL;
		filters = lappend(filters, copyObject(predicate->planned));
	}
	return list_length(filters) == 1 ? linitial(filters) : make_orclause(filters);
}

/* The caller's privileges have been checked, and they may be on a view or a root. */
static void
add_leaf_unchecked(Query *query, Relation leaf)
{
	ParseState *pstate = make_parsestate(NULL);

	(void) addRangeTableEntryForRelation(pstate, leaf, AccessShareLock, NULL, false, true);
	compat_read_as(query, pstate, BOOTSTRAP_SUPERUSERID);
}

static void
plan_query(void *arg)
{
	Planning *planning = arg;
	Query *query = makeNode(Query);
	RangeTblRef *from = makeNode(RangeTblRef);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	add_leaf_unchecked(query, planning->leaf);
	from->rtindex = RULE_VARNO;
	query->jointree = makeFromExpr(list_make1(from), (Node *) planning->filter);
	query->targetList = target_list(planning->plan, planning->leaf);
	planning->statement = pg_plan_query(query, source_text, 0, NULL);
}

/* Estimates run the filter on sample values, which can raise and quote them. */
static bool
try_plan_with_filter(Planning *planning)
{
	int settings_level = fixed_gucs_push();
	ErrorData *error;

	/* Only then is a partition's bound considered when it is read by name. */
	(void) set_config_option(
		"constraint_exclusion", "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	error =
		try_catch(plan_query, planning, CATCH_SERVER_ERRORS | CATCH_IN_SUBXACT | CATCH_FIXED_GUCS);
	fixed_gucs_pop(settings_level);
	return error == NULL;
}

/* These are not marked leakproof, but no value makes them raise an error. */
static bool
is_plain_comparison(Node *condition)
{
	static const Oid functions[] = {F_NUMERIC_EQ,
									F_NUMERIC_NE,
									F_NUMERIC_LT,
									F_NUMERIC_LE,
									F_NUMERIC_GT,
									F_NUMERIC_GE,
									F_ENUM_EQ,
									F_ENUM_NE};
	OpExpr *comparison = (OpExpr *) condition;

	for (size_t i = 0; i < lengthof(functions) && IsA(condition, OpExpr); i++)
		if (comparison->opfuncid == functions[i])
			return !contain_leaked_vars((Node *) comparison->args);
	return false;
}

/* With several rules, dispatch finds a row's faster than their disjunction would. */
static List *
harmless_conditions(List *conditions, const TablePlan *plan)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, plan->filter_index == NULL ? conditions : NIL)
		if (!contain_leaked_vars(lfirst(cell)) || is_plain_comparison(lfirst(cell)))
			kept = lappend(kept, lfirst(cell));
	return kept;
}

static void
leave_judgment_to_rules(Plan *node, const TablePlan *plan)
{
	for (; node != NULL; node = outerPlan(node))
	{
		List **recheck = IsA(node, BitmapHeapScan)	? &((BitmapHeapScan *) node)->bitmapqualorig
						 : IsA(node, IndexScan)		? &((IndexScan *) node)->indexqualorig
						 : IsA(node, IndexOnlyScan) ? &((IndexOnlyScan *) node)->recheckqual
													: NULL;

		node->qual = harmless_conditions(node->qual, plan);
		if (recheck != NULL)
			*recheck = harmless_conditions(*recheck, plan);
	}
}

static PlannedStmt *
plan_scan(const TablePlan *plan)
{
	Planning planning = {plan,
						 table_open(plan->rules[0].shape.leaf, AccessShareLock),
						 combined_filter(plan)};

	if (planning.filter == NULL || !try_plan_with_filter(&planning))
	{
		planning.filter = NULL;
		plan_query(&planning);
	}
	table_close(planning.leaf, NoLock);
	leave_judgment_to_rules(planning.statement->planTree, plan);

	/* The time goes into encoding, which compiling the scan cannot repay. */
	planning.statement->jitFlags = PGJIT_NONE;
	return planning.statement;
}

/* The scan lives in the current memory context. */
QueryDesc *
snapshot_scan_begin(const TablePlan *plan, Snapshot snapshot)
{
	QueryDesc *scan;

	PushActiveSnapshot(snapshot);
	scan = CreateQueryDesc(plan_scan(plan),
						   source_text,
						   GetActiveSnapshot(),
						   InvalidSnapshot,
						   None_Receiver,
						   NULL,
						   NULL,
						   0);
	ExecutorStart(scan, 0);
	PopActiveSnapshot();
	return scan;
}

void
snapshot_scan_end(QueryDesc *scan)
{
	ExecutorFinish(scan);
	ExecutorEnd(scan);
	FreeQueryDesc(scan);
}

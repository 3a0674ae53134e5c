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

/* The arguments and the result of plan_query(). */
typedef struct PlanQueryState
{
	const TablePlan *plan;
	Relation leaf;
	Expr *filter;
	PlannedStmt *statement;
} PlanQueryState;

/* The columns that any rule reads. */
static Bitmapset *
needed_columns(const TablePlan *plan)
{
	Bitmapset *needed = NULL;

	for (int i = 0; i < plan->nrules; i++)
	{
		const RulePlan *rule = plan->rules[i];

		if (rule->filter.predicates[ACTION_INSERT] != NULL)
			needed = bms_add_members(needed, rule->filter.predicates[ACTION_INSERT]->inputs);
		needed = bms_add_members(needed, rule->filter.link_columns);
		if (rule->filter.route != NULL)
			needed = bms_add_members(needed, rule->filter.route->inputs);
		for (int j = 0; j < rule->columns.count; j++)
			needed = bms_add_members(needed, rule->columns.columns[j].inputs);
	}
	return needed;
}

/* A select list that keeps the leaf's layout, with NULL for the columns that are not needed. */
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
		const CompiledExpr *predicate = plan->rules[i]->filter.predicates[ACTION_INSERT];

		if (predicate == NULL)
			return NULL;
		filters = lappend(filters, copyObject(predicate->planned));
	}
	return list_length(filters) == 1 ? linitial(filters) : make_orclause(filters);
}

/*
 * Puts the leaf in the query's range table.  The caller's privileges have been
 * checked, and they may be on a view or a root.
 */
static void
add_leaf_unchecked(Query *query, Relation leaf)
{
	ParseState *pstate = make_parsestate(NULL);

	(void) addRangeTableEntryForRelation(pstate, leaf, AccessShareLock, NULL, false, true);
	compat_read_as(query, pstate, BOOTSTRAP_SUPERUSERID);
}

/* Plans the SELECT of the leaf. */
static void
plan_query(void *arg)
{
	PlanQueryState *state = arg;
	Query *query = makeNode(Query);
	RangeTblRef *from = makeNode(RangeTblRef);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	add_leaf_unchecked(query, state->leaf);
	from->rtindex = RULE_VARNO;
	query->jointree = makeFromExpr(list_make1(from), (Node *) state->filter);
	query->targetList = target_list(state->plan, state->leaf);
	state->statement = pg_plan_query(query, source_text, 0, NULL);
}

/*
 * Plans it with the filter, or returns false.  Estimates run the filter on
 * sample values, which can raise an error that quotes them.
 */
static bool
try_plan_with_filter(PlanQueryState *state)
{
	int settings_level = fixed_gucs_push();
	ErrorData *error;

	/* Only then is a partition's bound considered when it is read by name. */
	(void) set_config_option(
		"constraint_exclusion", "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	error =
		try_catch(plan_query,
				  state,
				  CATCH_SERVER_ERRORS | CATCH_IN_SUBXACT | CATCH_UNCLASSIFIED | CATCH_FIXED_GUCS);
	fixed_gucs_pop(settings_level);
	return error == NULL;
}

/* Is it a comparison that no value can make fail, though it is not marked leakproof? */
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

/*
 * The conditions that a scan may test itself.  None if there is a filter index,
 * which finds a row's rules faster than their disjunction would.
 */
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

/* Takes all other conditions out of a finished scan plan. */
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

		/* A condition without columns is tested once, and would be in the session's time zone. */
		if (IsA(node, Result) && outerPlan(node) != NULL)
			((Result *) node)->resconstantqual = NULL;
	}
}

/* Plans the scan, with the filter if that can be done. */
static PlannedStmt *
plan_scan(const TablePlan *plan)
{
	PlanQueryState state = {plan,
							table_open(plan->leaf->relid, AccessShareLock),
							combined_filter(plan)};

	if (state.filter == NULL || !try_plan_with_filter(&state))
	{
		state.filter = NULL;
		plan_query(&state);
	}
	table_close(state.leaf, NoLock);
	leave_judgment_to_rules(state.statement->planTree, plan);

	/* The time goes into encoding, which compiling the scan cannot repay. */
	state.statement->jitFlags = PGJIT_NONE;
	return state.statement;
}

/* Starts the scan of a leaf, in the current memory context. */
QueryDesc *
snapshot_scan_begin(const TablePlan *plan, Snapshot snapshot)
{
	QueryDesc *scan;

	Assert(plan->leaf->kind == RELKIND_RELATION && IsMVCCSnapshot(snapshot));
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

/* Ends a scan. */
void
snapshot_scan_end(QueryDesc *scan)
{
	ExecutorFinish(scan);
	ExecutorEnd(scan);
	FreeQueryDesc(scan);
}

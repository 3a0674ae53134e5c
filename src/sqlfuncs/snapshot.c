/*
 * snapshot.c
 *		filterdecode.snapshot(): the rules' current rows, as insert events.
 *
 * Each call returns one event, and reads no further than it must, so memory
 * does not grow with the tables.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/try_catch.h"
#include "pipeline/send_row.h"
#include "sqlfuncs/leaf_tables.h"
#include "sqlfuncs/option_array.h"
#include "sqlfuncs/snapshot_privileges.h"
#include "sqlfuncs/snapshot_scan.h"

typedef struct Load
{
	OutputState *output;
	Snapshot snapshot;
	List *tables; /* OIDs of those to be read */
	int next_table;

	TablePlan *plan; /* of the table in hand, or NULL */
	QueryDesc *scan;

	List *events; /* of the row in hand, as texts in the row context */
	int next_event;
} Load;

static void
keep_event(void *arg, const char *data, int length, bool positioned)
{
	Load *load = arg;

	load->events = lappend(load->events, cstring_to_text_with_len(data, length));
}

/* The publications' filter for any action that is streamed; NULL admits all. */
static Expr *
published_for_any_action(const Rule *rule)
{
	List *filters = NIL;

	for (Action action = 0; action < NUM_ROW_ACTIONS; action++)
	{
		if (!(rule->actions & ACTION_BIT(action)))
			continue;
		if (rule->published[action] == NULL)
			return NULL;
		filters = list_append_unique(filters, rule->published[action]);
	}
	return list_length(filters) == 1 ? linitial(filters) : make_orclause(filters);
}

/*
 * A consumer needs every row that a later event can refer to, even if inserts
 * are not streamed.  PostgreSQL's own initial copy reasons likewise.
 */
static void
admit_as_inserts(RulePlan *rule, const PlanEnv *env)
{
	Expr *published = published_for_any_action(rule->rule);
	CompiledExpr **predicate = &rule->filter.predicates[ACTION_INSERT];
	EvalContext *context;

	rule->actions = ACTION_BIT(ACTION_INSERT);
	if (equal(published, rule->rule->published[ACTION_INSERT]))
		return;
	rule->rule->published[ACTION_INSERT] = published;
	*predicate = NULL;
	if (rule_filter(rule->rule, ACTION_INSERT) == NULL)
		return;

	context = eval_context_create(env->options, env->row_context);
	*predicate = palloc(sizeof(CompiledExpr));
	expr_compile_predicate(*predicate, rule_filter(rule->rule, ACTION_INSERT), context);
	if ((*predicate)->may_raise)
		rule->catch_flags = CATCH_SERVER_ERRORS | CATCH_FIXED_GUCS;
}

/* Returns NULL if no rows are streamed from the table. */
static TablePlan *
build_permitted_plan(const PlanEnv *env, Oid relid)
{
	TablePlan *plan = table_plan_build(env, relid, false);
	MemoryContext previous;

	if (plan == NULL || plan->actions == ACTION_BIT(ACTION_TRUNCATE))
	{
		table_plan_free(plan);
		return NULL;
	}

	previous = MemoryContextSwitchTo(plan->context);
	for (RulePlan *rule = plan->rules; rule < plan->rules + plan->nrules; rule++)
	{
		if (rule->problems[ACTION_INSERT] != NULL)
			ReThrowError(rule->problems[ACTION_INSERT]->error);
		admit_as_inserts(rule, env);
		snapshot_require_privileges(env->options, rule->rule);
	}
	MemoryContextSwitchTo(previous);
	return plan;
}

/* The table's file as the snapshot sees it, or InvalidOid if it is newer. */
static Oid
file_as_of(Oid relid, Snapshot snapshot)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	Oid file;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, snapshot, 1, &key);
	tuple = systable_getnext(scan);
	file = tuple ? ((Form_pg_class) GETSTRUCT(tuple))->relfilenode : InvalidOid;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return file;
}

/* To an older snapshot such a table looks empty, which would be a silent gap. */
static void
refuse_if_rewritten(const RelationName *table, Snapshot snapshot)
{
	Oid file_then = file_as_of(table->relid, snapshot);
	Relation relation = rel_open_unlocked(table->relid);
	Oid file_now = relation->rd_rel->relfilenode;

	RelationClose(relation);
	if (OidIsValid(file_then) && file_then != file_now)
		ereport(ERROR,
				errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("table \"%s\" was truncated or rewritten after the snapshot was taken",
					   rel_label(table)),
				errhint("Start again with a new snapshot, and a new slot if it came from one."));
}

/* Everything that can be refused is, before the first row. */
static List *
readable_leaves(const PlanEnv *env, Snapshot snapshot)
{
	List *leaves = NIL;
	ListCell *cell;

	foreach (cell, leaf_tables_lock(env->rules))
	{
		TablePlan *plan = build_permitted_plan(env, lfirst_oid(cell));

		if (plan != NULL && plan->rules[0].rule->leaf->kind == RELKIND_RELATION)
		{
			refuse_if_rewritten(plan->rules[0].rule->leaf, snapshot);
			leaves = lappend_oid(leaves, lfirst_oid(cell));
		}
		table_plan_free(plan);
	}
	return leaves;
}

static void
warn_of_leaves_outside_wal(RuleSet *rules, List *readable)
{
	const RelationName *reported = NULL;
	ListCell *cell;

	foreach (cell, leaf_tables_outside_wal(rules))
	{
		const RelationName *leaf = ((Rule *) lfirst(cell))->leaf;

		if (leaf != reported)
			ereport(WARNING,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("changes to table \"%s\" are not streamed, because %s",
						   rel_label(leaf),
						   leaf_tables_why_outside_wal(leaf)),
					list_member_oid(readable, leaf->relid)
						? errdetail("The snapshot has its rows as they are now.")
						: errdetail("The snapshot leaves its rows out."));
		reported = leaf;
	}
}

static Load *
start_load(Options *options)
{
	Load *load = palloc0(sizeof(Load));
	const PlanEnv *env;
	List *leaves;

	if (!(options->features & FORMAT_SNAPSHOTS))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a snapshot cannot be taken in format \"%s\"", options->format->name),
				errhint("Use format \"json\", or load the copy with filterdecode.resync()."));
	options->batch = BATCH_OFF;
	load->snapshot = RegisterSnapshot(GetActiveSnapshot());
	load->output = output_create(options, false, keep_event, load);
	env = &load->output->env;

	MemoryContextSwitchTo(env->row_context);
	leaves = readable_leaves(env, load->snapshot);
	warn_of_leaves_outside_wal(env->rules, leaves);
	MemoryContextSwitchTo(load->output->context);
	load->tables = list_copy(leaves);
	return load;
}

static void
close_table(Load *load)
{
	if (load->scan != NULL)
		snapshot_scan_end(load->scan);
	table_plan_free(load->plan);
	load->scan = NULL;
	load->plan = NULL;
}

/* Plans are built anew, since all of them at once could fill the memory. */
static bool
open_next_table(Load *load)
{
	MemoryContext previous = MemoryContextSwitchTo(load->output->context);

	close_table(load);
	while (load->plan == NULL && load->next_table < list_length(load->tables))
		load->plan = build_permitted_plan(&load->output->env,
										  list_nth_oid(load->tables, load->next_table++));
	if (load->plan != NULL)
	{
		MemoryContextSwitchTo(load->plan->context);
		load->scan = snapshot_scan_begin(load->plan, load->snapshot);
	}
	MemoryContextSwitchTo(previous);
	return load->plan != NULL;
}

/* Reads on until a row gives events.  Returns false at the end. */
static bool
produce_events(Load *load)
{
	MemoryContext row_context = load->output->env.row_context;
	MemoryContext previous = MemoryContextSwitchTo(row_context);
	Change change = {.action = ACTION_INSERT};

	load->events = NIL;
	load->next_event = 0;
	while (load->events == NIL)
	{
		MemoryContextReset(row_context);
		change.new_row = load->scan ? snapshot_scan_next(load->scan) : NULL;
		if (change.new_row != NULL)
			send_row(load->output, load->plan, &change);
		else if (!open_next_table(load))
			break;
	}
	MemoryContextSwitchTo(previous);
	return load->events != NIL;
}

/* Also called if the query stops early, but not after an error. */
static void
end_load(Datum arg)
{
	Load *load = (Load *) DatumGetPointer(arg);

	close_table(load);
	UnregisterSnapshot(load->snapshot);
}

COMPAT_SQL_FUNCTION(filterdecode_snapshot);

Datum
filterdecode_snapshot(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	FuncCallContext *call;
	Load *load;

	if (SRF_IS_FIRSTCALL())
	{
		MemoryContext previous;

		call = SRF_FIRSTCALL_INIT();
		previous = MemoryContextSwitchTo(call->multi_call_memory_ctx);
		call->user_fctx = start_load(options_from_array(fcinfo));
		MemoryContextSwitchTo(previous);
		RegisterExprContextCallback(result->econtext, end_load, PointerGetDatum(call->user_fctx));
	}
	call = SRF_PERCALL_SETUP();
	load = call->user_fctx;

	if (load->next_event < list_length(load->events) || produce_events(load))
		SRF_RETURN_NEXT(call, PointerGetDatum(list_nth(load->events, load->next_event++)));

	UnregisterExprContextCallback(result->econtext, end_load, PointerGetDatum(load));
	end_load(PointerGetDatum(load));
	SRF_RETURN_DONE(call);
}

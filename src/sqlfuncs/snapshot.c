/*
 * snapshot.c
 *		filterdecode.snapshot(): the rules' current rows, as insert events.
 *
 * Each call returns one event, and reads no further than it must, so memory
 * does not grow with the tables, but for the keys of any parents.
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
#include "lookup/catalog_snapshot.h"
#include "pipeline/send_row.h"
#include "related/parent_scan.h"
#include "sqlfuncs/leaf_tables.h"
#include "sqlfuncs/option_array.h"
#include "sqlfuncs/snapshot_privileges.h"
#include "sqlfuncs/snapshot_scan.h"

/* What the function keeps between calls. */
typedef struct SnapshotState
{
	Options *options;
	OutputState *output;
	Snapshot snapshot;
	List *tables; /* OIDs of those to be read */
	int next_table;
	MapSet *parents; /* of those that are linked */

	TablePlan *plan; /* of the table in hand, or NULL */
	QueryDesc *scan;

	Change change; /* the row in hand */
	LinkVerdict verdict;
	const int *rules; /* as send_row_find_rules() gives them */
	int nrules;
	int next_rule;
	List *events; /* of the rule in hand, as texts */
	int next_event;
	MemoryContext event_context; /* holds them */
} SnapshotState;

/* A WriterSink that keeps each event until it is returned. */
static void
keep_event(void *arg, const char *data, int length, bool positioned)
{
	SnapshotState *state = arg;
	MemoryContext previous = MemoryContextSwitchTo(state->event_context);

	state->events = lappend(state->events, cstring_to_text_with_len(data, length));
	MemoryContextSwitchTo(previous);
}

/* Builds a table's plan and checks the caller's privileges.  NULL if it is not streamed. */
static TablePlan *
build_permitted_plan(const PlanEnv *env, Oid relid)
{
	TablePlan *plan = table_plan_build(env, relid, false);
	MemoryContext previous = MemoryContextSwitchTo(env->row_context);

	for (int i = 0; plan != NULL && i < plan->nrules; i++)
	{
		const RulePlan *rule = plan->rules[i];

		if (rule->compile_error == NULL)
			snapshot_require_privileges(env->options, plan->leaf, rule->rule);
		else if (rule->rule->withheld == NULL)
			ReThrowError(rule->compile_error);
	}
	MemoryContextSwitchTo(previous);
	return plan;
}

/*
 * Refuses a table that was truncated or rewritten since the snapshot.  It would
 * look empty, which would be a silent gap.
 */
static void
refuse_if_rewritten(const RelationName *table, Snapshot snapshot)
{
	FormData_pg_class then;
	FormData_pg_class now;

	if (rel_read_class(table->relid, snapshot, &then) && rel_read_class(table->relid, NULL, &now) &&
		then.relfilenode != now.relfilenode)
		ereport(ERROR,
				errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("table \"%s\" was truncated or rewritten after the snapshot was taken",
					   rel_label(table)),
				errhint("Start again with a new snapshot, and a new slot if it came from one."));
}

/* Locks and checks the leaves, and returns their OIDs.  All refusals come before the first row. */
static List *
readable_leaves(const PlanEnv *env, Snapshot snapshot, List *only)
{
	List *leaves = NIL;
	ListCell *cell;

	foreach (cell, leaf_tables_lock(env->rules, only))
	{
		TablePlan *plan = build_permitted_plan(env, lfirst_oid(cell));

		if (plan != NULL)
			rule_plan_warn_withheld(plan->rules[0], plan->leaf);
		if (plan != NULL && plan->leaf->kind == RELKIND_RELATION && plan->actions != 0)
		{
			refuse_if_rewritten(plan->leaf, snapshot);
			leaves = lappend_oid(leaves, lfirst_oid(cell));
		}
		table_plan_free(env, plan);
	}
	return leaves;
}

/* Warns of each unlogged or foreign leaf, which no stream will keep up to date. */
static void
warn_of_leaves_outside_wal(RuleSet *rules, List *readable)
{
	const RelationName *reported = NULL;
	ListCell *cell;

	foreach (cell, leaf_tables_outside_wal(rules))
	{
		const RelationName *leaf = ((RuleMatch *) lfirst(cell))->leaf;

		if (leaf != reported)
			ereport(WARNING,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("changes to table \"%s\" are not streamed, because %s",
						   rel_label(leaf),
						   leaf_tables_why_outside_wal(leaf)),
					list_member_oid(readable, leaf->relid)
						? errdetail("The snapshot has its rows as they are now.")
						: errdetail("The snapshot leaves its rows out."),
					leaf->unlogged ? errhint("Run ALTER TABLE ... SET LOGGED, and resync it.")
								   : errhint("Copy its rows in another way."));
		reported = leaf;
	}
}

/* Reads the parents of those of the leaves that are linked. */
static MapSet *
read_parents(const PlanEnv *env, Snapshot snapshot, List *leaves)
{
	MapSet *set = map_set_create(env);
	ListCell *cell;

	(void) map_set_compile(set, rule_link_tables(env->rules, rel_lookup_all(leaves)));
	foreach (cell, set->parents)
		refuse_if_rewritten(rel_require(((RelatedLeaf *) lfirst(cell))->relid), snapshot);
	(void) parent_scan_all(set, &(ParentScan){snapshot});
	map_set_end_load(set);
	return set;
}

/* Reads the rules, before any lock is held, for catalog_snapshot_run(). */
static void
open_output(void *arg)
{
	SnapshotState *state = arg;

	state->output = output_create(state->options, PLAN_FOR_SNAPSHOT, false, keep_event, state);
}

/* Sets up the scan of all tables, or only of these leaves, in the current memory context. */
static SnapshotState *
start_snapshot(Options *options, List *only)
{
	SnapshotState *state = palloc0(sizeof(SnapshotState));
	const PlanEnv *env;
	List *leaves;

	if (!(options->features & FORMAT_SNAPSHOTS))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a snapshot cannot be taken in format \"%s\"", options->format->name),
				errhint("Use format \"json\", or load the copy with filterdecode.resync()."));
	options->batch = BATCH_OFF;
	state->snapshot = RegisterSnapshot(GetActiveSnapshot());
	state->options = options;
	state->event_context =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode events", ALLOCSET_DEFAULT_SIZES);
	catalog_snapshot_run(open_output, state);
	env = &state->output->env;

	MemoryContextSwitchTo(env->row_context);
	leaves = readable_leaves(env, state->snapshot, only);
	if (only == NIL)
		warn_of_leaves_outside_wal(env->rules, leaves);
	MemoryContextSwitchTo(state->output->context);
	state->tables = list_copy(leaves);
	if (ruleset_has_links(env->rules))
		state->parents = read_parents(env, state->snapshot, leaves);
	return state;
}

/* Ends the scan of the table in hand, if any. */
static void
close_table(SnapshotState *state)
{
	if (state->scan != NULL)
		snapshot_scan_end(state->scan);
	table_plan_free(&state->output->env, state->plan);
	state->scan = NULL;
	state->plan = NULL;
}

/*
 * Starts on the next table, or returns false.  Its plan is built anew, since
 * all plans at once could fill the memory.
 */
static bool
open_next_table(SnapshotState *state)
{
	MemoryContext previous = MemoryContextSwitchTo(state->output->context);

	close_table(state);
	while (state->plan == NULL && state->next_table < list_length(state->tables))
		state->plan = build_permitted_plan(&state->output->env,
										   list_nth_oid(state->tables, state->next_table++));
	if (state->plan != NULL)
	{
		MemoryContextSwitchTo(state->plan->context);
		state->scan = snapshot_scan_begin(state->plan, state->snapshot);
	}
	MemoryContextSwitchTo(previous);
	return state->plan != NULL;
}

/* Looks up the parent of the row in hand. */
static const LinkVerdict *
follow_link(SnapshotState *state)
{
	const RelationName *table = state->plan->leaf;
	Destination new = map_set_follow(map_set_linked_leaf(state->parents, table->relid),
									 state->change.new_row,
									 NEW_IMAGE);

	if (new.leads == LEADS_TO_UNKNOWN)
		ereport(ERROR,
				errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("the rule cannot be evaluated on the parent of a row of table \"%s\"",
					   rel_label(table)),
				errhint("Guard the expression with CASE or NULLIF."));
	state->verdict = map_set_verdict(state->parents, (Destination){LEADS_OUTSIDE}, new);
	return &state->verdict;
}

/* Moves on to the next row, in this table or a later one.  Returns false at the end. */
static bool
fetch_row(SnapshotState *state)
{
	MemoryContextReset(state->output->env.row_context);
	while ((state->change.new_row = state->scan ? snapshot_scan_next(state->scan) : NULL) == NULL)
		if (!open_next_table(state))
			return false;
	state->change.action = ACTION_INSERT;
	state->change.link = state->plan->is_linked ? follow_link(state) : NULL;
	state->nrules = send_row_find_rules(state->output, state->plan, &state->change, &state->rules);
	state->next_rule = 0;
	return true;
}

/* Reads on until a rule gives events for a row.  Returns false at the end. */
static bool
produce_events(SnapshotState *state)
{
	MemoryContext previous = MemoryContextSwitchTo(state->output->env.row_context);

	Assert(state->next_event == list_length(state->events));
	MemoryContextReset(state->event_context);
	state->events = NIL;
	state->next_event = 0;
	while (state->events == NIL)
	{
		if (state->next_rule < state->nrules)
		{
			int number = state->rules ? state->rules[state->next_rule] : state->next_rule;

			state->next_rule++;
			send_row_by_one_of_many(state->output,
									state->plan,
									state->plan->rules[number],
									&state->change);
		}
		else if (!fetch_row(state))
			break;
	}
	MemoryContextSwitchTo(previous);
	return state->events != NIL;
}

/*
 * Releases the scan and the snapshot.  Also called if the query stops early,
 * but not after an error.
 */
static void
end_snapshot(Datum arg)
{
	SnapshotState *state = (SnapshotState *) DatumGetPointer(arg);

	close_table(state);
	UnregisterSnapshot(state->snapshot);
}

/* The OID that snapshot_leaf() was given, as a list, or NIL for snapshot(). */
static List *
chosen_leaves(FunctionCallInfo fcinfo)
{
	if (PG_NARGS() == 1)
		return NIL;
	if (PG_ARGISNULL(1))
		ereport(ERROR,
				errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("leaf must not be null"),
				errhint("Name a table, or use filterdecode.snapshot() for all of them."));
	rel_require_exists(PG_GETARG_OID(1));
	return list_make1_oid(PG_GETARG_OID(1));
}

COMPAT_SQL_FUNCTION(filterdecode_snapshot);

/*
 * filterdecode.snapshot(VARIADIC options text[])
 * filterdecode.snapshot_leaf(options text[], leaf regclass)
 */
Datum
filterdecode_snapshot(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	FuncCallContext *call;
	SnapshotState *state;

	if (SRF_IS_FIRSTCALL())
	{
		MemoryContext previous;

		call = SRF_FIRSTCALL_INIT();
		previous = MemoryContextSwitchTo(call->multi_call_memory_ctx);
		call->user_fctx = start_snapshot(options_from_array(fcinfo), chosen_leaves(fcinfo));
		MemoryContextSwitchTo(previous);
		RegisterExprContextCallback(result->econtext,
									end_snapshot,
									PointerGetDatum(call->user_fctx));
	}
	call = SRF_PERCALL_SETUP();
	state = call->user_fctx;

	if (state->next_event < list_length(state->events) || produce_events(state))
		SRF_RETURN_NEXT(call, PointerGetDatum(list_nth(state->events, state->next_event++)));

	UnregisterExprContextCallback(result->econtext, end_snapshot, PointerGetDatum(state));
	end_snapshot(PointerGetDatum(state));
	SRF_RETURN_DONE(call);
}

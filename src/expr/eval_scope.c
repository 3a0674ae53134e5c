/*
 * eval_scope.c
 *		Runs the functions of a rule in its time zone, and keeps them from running queries.
 *
 * The catalogs do not tell whether a C function runs a query, and some that are
 * declared immutable do.  Under a historic snapshot such a query reads the wrong
 * rows of a user table, and in a walsender it fails for lack of a portal.  So
 * while an extension's function runs, hooks turn any query into one clear error.
 *
 * The parser locks a query's tables before any hook is called.  A lock timeout
 * keeps that from deadlocking with a commit that waits for this very stream.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "parser/analyze.h"
#include "storage/proc.h"

#include "base/time_zone.h"
#include "expr/eval_scope.h"
#include "lookup/rowtype_cache.h"

#define MAX_LOCK_WAIT_MS 1000

/* The hook that ours stands in for while a restricted scope runs. */
static ExecutorStart_hook_type next_start_hook;

/* Raises the error for a query that a rule's function has begun. */
static void
refuse_query(void)
{
	ereport(ERROR,
			errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a function that runs a query is not allowed in a rule"),
			errhint("Store its result in a column declared GENERATED ALWAYS AS (...) STORED."));
}

/*
 * A post_parse_analyze_hook, for new queries.  Like the next hook it lets an SQL
 * function through that reads no table, since planning a domain's constraint
 * may execute a built-in one, such as round(3.5).
 */
static void
check_analyzed_query(ParseState *pstate, Query *query, JumbleState *jumble)
{
	if (pstate->p_paramref_hook == NULL || query->commandType != CMD_SELECT || query->rtable != NIL)
		refuse_query();
}

/* An ExecutorStart_hook, for queries that the session has analyzed before. */
static void
check_planned_query(QueryDesc *query, int flags)
{
	if (query->dest->mydest != DestSQLFunction || query->plannedstmt->relationOids != NIL)
		refuse_query();
	if (next_start_hook != NULL)
		next_start_hook(query, flags);
	else
		standard_ExecutorStart(query, flags);
}

/* Calls work(arg) within the scope.  The session is left as it was, also by an error. */
void
eval_scope_run(const EvalScope *scope, void (*work)(void *arg), void *arg)
{
	post_parse_analyze_hook_type analyze_hook = post_parse_analyze_hook;
	ExecutorStart_hook_type start_hook = ExecutorStart_hook;
	int lock_timeout = LockTimeout;
	pg_tz *volatile previous_zone = scope->time_zone ? time_zone_enter(scope->time_zone) : NULL;

	if (scope->restricted)
	{
		post_parse_analyze_hook = check_analyzed_query;
		Assert(start_hook != check_planned_query);
		next_start_hook = start_hook;
		ExecutorStart_hook = check_planned_query;
		if (LockTimeout == 0 || LockTimeout > MAX_LOCK_WAIT_MS)
			LockTimeout = MAX_LOCK_WAIT_MS;
	}

	PG_TRY();
	{
		rowtypes_call_unlocked(scope->rowtypes, work, arg);
	}
	PG_FINALLY();
	{
		if (scope->restricted)
		{
			post_parse_analyze_hook = analyze_hook;
			ExecutorStart_hook = start_hook;
			LockTimeout = lock_timeout;
		}
		if (previous_zone != NULL)
			time_zone_leave(previous_zone);
	}
	PG_END_TRY();
}

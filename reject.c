/*
 * reject.c
 *		What happens to a change that cannot be delivered correctly.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "reject.h"
#include "remedy.h"

/* Will decoding go on after a rejection? */
bool
reject_carries_on(const Stream *stream)
{
	return stream->options->on_error == ON_ERROR_SKIP;
}

static char *
describe_position(const Stream *stream, const Rule *rule)
{
	StringInfoData detail;

	initStringInfo(&detail);
	if (stream->txn != NULL)
		appendStringInfo(&detail,
						 "The change is at %X/%X, in transaction %u.",
						 LSN_FORMAT_ARGS(stream->lsn),
						 stream->txn->xid);
	else
		appendStringInfoString(&detail, "The row is in the table now.");
	if (rule->named->relid != rule->leaf->relid)
		appendStringInfo(&detail,
						 " The table is streamed as \"%s\".",
						 relations_label(rule->named));
	if (rule->view_name != NULL)
		appendStringInfo(&detail, " The rule is view %s.", rule->view_name);
	return detail.data;
}

static void
report(int level, const Stream *stream, const TablePlan *plan, const RulePlan *rule, Action action,
	   const Problem *problem)
{
	const char *operation = asc_toupper(action_names[action], strlen(action_names[action]));
	const char *table = relations_label(rule->rule->leaf);
	const char *hint = remedy_hint(&stream->planner, plan, rule, problem);

	ereport(level,
			errcode(problem->sqlstate),
			level == ERROR
				? errmsg("cannot deliver %s on table \"%s\": %s", operation, table, problem->reason)
				: errmsg("skipped %s on table \"%s\": %s", operation, table, problem->reason),
			errdetail_internal("%s", describe_position(stream, rule->rule)),
			errhint("%s", hint));
}

void
reject_change(Stream *stream, const TablePlan *plan, const RulePlan *rule, Action action,
			  const Problem *problem)
{
	Notice notice = {
		.kind = NOTICE_SKIPPED,
		.schema = rule->shape.schema,
		.table = rule->shape.table,
		.view_name = rule->shape.view_name,
		.action = action,
		.sqlstate = problem->sqlstate,
	};
	bool tolerated = problem->kind == PROBLEM_NO_IDENTITY &&
					 (stream->format->features & FORMAT_TOLERATES_NO_IDENTITY);

	if (stream->options->on_error == ON_ERROR_STOP && !tolerated)
		report(ERROR, stream, plan, rule, action, problem);
	else if (stream->format->notice == NULL)
		report(WARNING, stream, plan, rule, action, problem);
	else
	{
		stream_ensure_begun(stream);
		stream->format->notice(stream->formatter, &notice);
	}
}

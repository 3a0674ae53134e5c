/*
 * on_error.c
 *		What happens to a change that cannot be delivered correctly.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "advice/identity_advisor.h"
#include "lookup/concurrent_abort.h"
#include "pipeline/deferred_error.h"
#include "pipeline/on_error.h"

/* Will decoding go on after a rejection? */
bool
reject_carries_on(const Stream *stream)
{
	return stream->options->on_error == ON_ERROR_SKIP || stream->in_progress;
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
report(int level, const Complaint *complaint)
{
	ereport(level,
			errcode(complaint->sqlstate),
			errmsg_internal("%s", complaint->message),
			errdetail_internal("%s", complaint->detail),
			errhint("%s", complaint->hint));
}

static void
complain(int level, Stream *stream, const TablePlan *plan, const RulePlan *rule, Action action,
		 const Problem *problem)
{
	TransactionId xid = inflight_begin_reading();
	Complaint complaint = {
		.sqlstate = problem->sqlstate,
		.lsn = stream->lsn,
		.message = psprintf("%s %s on table \"%s\": %s",
							level == ERROR ? "cannot deliver" : "skipped",
							asc_toupper(action_names[action], strlen(action_names[action])),
							relations_label(rule->rule->leaf),
							problem->reason),
		.detail = describe_position(stream, rule->rule),
		.hint = remedy_hint(&stream->planner, plan, rule, problem),
	};

	inflight_end_reading(xid);
	if (level == ERROR && stream->in_progress)
		postpone_add(stream->subtransaction, &complaint, stream->context);
	else
		report(level, &complaint);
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
	{
		if (!stream->in_progress || !postpone_has_complaint(stream->subtransaction))
			complain(ERROR, stream, plan, rule, action, problem);
	}
	else if (stream->format->notice == NULL)
		complain(WARNING, stream, plan, rule, action, problem);
	else
	{
		stream_ensure_begun(stream);
		stream->format->notice(stream->formatter, &notice);
	}
}

/* Call before telling the consumer that a streamed transaction stands. */
void
reject_raise_postponed(ReorderBufferTXN *txn)
{
	const Complaint *complaint = postpone_first(txn);

	if (complaint != NULL)
		report(ERROR, complaint);
	postpone_discard(txn);
}

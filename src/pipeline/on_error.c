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
on_error_continues(const OutputState *output)
{
	return output->options->on_error == ON_ERROR_SKIP || output->in_progress;
}

/* The detail of a rejection: where the change is, and which rule it is for. */
static char *
describe_position(const OutputState *output, const Rule *rule)
{
	StringInfoData detail;

	initStringInfo(&detail);
	if (output->txn != NULL)
		appendStringInfo(&detail,
						 "The change is at %X/%X, in transaction %u.",
						 LSN_FORMAT_ARGS(output->lsn),
						 output->txn->xid);
	else
		appendStringInfoString(&detail, "The row is in the table now.");
	if (!rule->under_own_name)
		appendStringInfo(&detail, " The table is streamed as \"%s\".", rel_label(rule->named));
	if (rule->view_name != NULL)
		appendStringInfo(&detail, " The rule is view %s.", rule->view_name);
	return detail.data;
}

/* Raises a rejection as an ERROR or a WARNING. */
static void
report(int level, const DeferredError *rejection)
{
	ereport(level,
			errcode(rejection->sqlstate),
			errmsg_internal("%s", rejection->message),
			errdetail_internal("%s", rejection->detail),
			errhint("%s", rejection->hint));
}

/*
 * Reports a rejection with its hint.  An error waits for the end of a
 * transaction that may abort.
 */
static void
report_rejection(int level, OutputState *output, const TablePlan *plan, const RulePlan *rule,
				 Action action, const Problem *problem)
{
	TransactionId xid = concurrent_abort_suspend();
	DeferredError rejection = {
		.sqlstate = problem->sqlstate,
		.lsn = output->lsn,
		.message = psprintf("%s %s on table \"%s\": %s",
							level == ERROR ? "cannot deliver" : "skipped",
							asc_toupper(action_names[action], strlen(action_names[action])),
							rel_label(plan->leaf),
							problem->reason),
		.detail = describe_position(output, rule->rule),
		.hint = identity_advisor_hint(&output->env, plan, rule, problem),
	};

	concurrent_abort_resume(xid);
	if (level == ERROR && output->in_progress)
		deferred_error_add(output->subtransaction, &rejection, output->context);
	else
		report(level, &rejection);
}

/*
 * Stops the stream at a change that cannot be delivered, or tells the consumer
 * that it is skipped.
 */
void
on_error_reject(OutputState *output, const TablePlan *plan, const RulePlan *rule, Action action,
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
					 (output->format->features & FORMAT_TOLERATES_NO_IDENTITY);

	Assert(problem->sqlstate != 0 && problem->reason != NULL);
	output->row_is_accounted = true;
	if (output->options->on_error == ON_ERROR_STOP && !tolerated)
	{
		if (!output->in_progress || !deferred_error_exists(output->subtransaction))
			report_rejection(ERROR, output, plan, rule, action, problem);
		return;
	}
	stats_skipped(output->stats, &rule->shape, problem->reason);
	if (output->format->notice == NULL)
		report_rejection(WARNING, output, plan, rule, action, problem);
	else
	{
		output_ensure_begun(output);
		output->format->notice(output->formatter, &notice);
	}
}

/* Raises a streamed transaction's first error.  Call before telling the consumer that it stands. */
void
on_error_raise_deferred(ReorderBufferTXN *txn)
{
	const DeferredError *rejection = deferred_error_first(txn);

	if (rejection != NULL)
		report(ERROR, rejection);
	deferred_error_discard(txn);
}

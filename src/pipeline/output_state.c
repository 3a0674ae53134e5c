/*
 * output_state.c
 *		One consumer's rules and format, and the transaction being sent to it.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "pipeline/feed_rules.h"
#include "pipeline/output_state.h"
#include "plan/rule_plan_cache.h"

/* Starts a consumer's output, which lasts as long as the current memory context. */
OutputState *
output_create(Options *options, PlanPurpose purpose, bool batch_by_default, WriterSink sink,
			  void *sink_arg)
{
	OutputState *output = palloc0(sizeof(OutputState));
	bool batch = options->batch == BATCH_AUTO ? batch_by_default : options->batch == BATCH_ON;

	output->context = CurrentMemoryContext;
	output->options = options;
	output->format = options->format;
	writer_init(&output->writer,
				batch && (output->format->features & FORMAT_LINES),
				sink,
				sink_arg);
	output->formatter = output->format->start(options, &output->writer);
	output->formatter->change_lsn = &output->lsn;

	output->env.options = options;
	output->env.purpose = purpose;
	output->env.rule_plans = rule_plan_cache_create();
	output->env.formatter = output->formatter;
	output->env.rules = feed_rules_create(options);
	output->env.row_context =
		AllocSetContextCreate(output->context, "filterdecode row", ALLOCSET_DEFAULT_SIZES);
	output->rule_context =
		AllocSetContextCreate(output->context, "filterdecode rule", ALLOCSET_DEFAULT_SIZES);
	return output;
}

/* A WriterSink for a format that is started only to prepare shapes. */
static void
discard_output(void *arg, const char *data, int length, bool positioned)
{
}

/* Likewise, for a caller that wants a stream's plans and sends nothing. */
OutputState *
output_create_for_plans(Options *options)
{
	return output_create(options, PLAN_FOR_STREAM, false, discard_output, NULL);
}

/* Starts a committed transaction. */
void
output_begin(OutputState *output, ReorderBufferTXN *txn)
{
	output->txn = txn;
	output->lsn = txn->first_lsn;
	output->begin_pending = true;
	if (output->formatter->sends_empty_transactions)
		output_send_begin(output);
}

/* Sends the BEGIN that was held back. */
void
output_send_begin(OutputState *output)
{
	output->begin_pending = false;
	output->format->begin(output->formatter, output->txn);
}

/* Ends a committed transaction, and sends all that is waiting. */
void
output_commit(OutputState *output, XLogRecPtr commit_lsn)
{
	if (!output->begin_pending)
	{
		output->format->commit(output->formatter, output->txn, commit_lsn);
		writer_flush(&output->writer);
	}
	output->begin_pending = false;
	output->txn = NULL;
}

/* Sends a step of a prepared or streamed transaction, which is never left out as empty. */
void
output_txn_step(OutputState *output, const TxnStep *txn_step)
{
	bool opens = txn_step->kind == TXN_BEGIN_PREPARE || txn_step->kind == TXN_BLOCK_START;

	output->txn = opens ? txn_step->txn : NULL;
	output->in_progress = txn_step->kind == TXN_BLOCK_START;
	output->format->txn_step(output->formatter, txn_step);
}

/* Sends a logical message, if the consumer wants them. */
void
output_message(OutputState *output, const Message *message)
{
	if (!output->options->messages)
		return;
	if (message->transactional)
		output_ensure_begun(output);
	output->format->message(output->formatter, message);
	if (!message->transactional)
		writer_flush(&output->writer);
}

/* Tells the consumer that its copy of a table needs a resync. */
void
output_stale(OutputState *output, const Notice *notice)
{
	const char *cause = stale_cause_names[notice->cause];

	Assert(notice->kind == NOTICE_STALE && cause != NULL);
	stats_stale(output->stats, notice);
	if (output->format->notice != NULL)
	{
		output_ensure_begun(output);
		output->format->notice(output->formatter, notice);
	}
	else
		ereport(
			WARNING,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the copy of table \"%s.%s\" is stale: %s",
				   notice->schema,
				   notice->table,
				   notice->reason),
			notice->where
				? errdetail(
					  "The cause is \"%s\". Only rows that meet this condition can be wrong:\n%s",
					  cause,
					  notice->where)
				: errdetail("The cause is \"%s\".", cause),
			errhint("Load it again, for example with filterdecode.resync()."));
}

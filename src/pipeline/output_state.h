/*
 * output_state.h
 *		One consumer's rules and format, and the transaction being sent to it.
 */
#ifndef FILTERDECODE_OUTPUT_STATE_H
#define FILTERDECODE_OUTPUT_STATE_H

#include "plan/table_plan.h"

typedef struct OutputState
{
	Options *options;
	const Format *format;
	Formatter *formatter;
	Writer writer;
	PlanEnv env;
	MemoryContext context;
	MemoryContext rule_context; /* reset between the rules of one row */
	HTAB *sent_types; /* see send_type.c; NULL until one is sent */
	struct RelatedMaps *related; /* NULL for rows that do not come from the WAL */
	StreamStats *stats; /* NULL for rows that do not come from the WAL */
	bool row_is_accounted; /* the change in hand has given an event or been rejected */

	ReorderBufferTXN *txn; /* NULL for rows that do not come from the WAL */
	XLogRecPtr lsn; /* of the change in hand */
	ReorderBufferTXN *subtransaction; /* that made the change in hand */
	bool in_progress; /* the transaction is being sent before its end */
	bool begin_pending; /* nothing of the transaction has been sent yet */
} OutputState;

extern OutputState *output_create(Options *options, PlanPurpose purpose, bool batch_by_default,
								  WriterSink sink, void *sink_arg);
extern OutputState *output_create_for_plans(Options *options);
extern void output_begin(OutputState *output, ReorderBufferTXN *txn);
extern void output_send_begin(OutputState *output);
extern void output_commit(OutputState *output, XLogRecPtr commit_lsn);
extern void output_txn_step(OutputState *output, const TxnStep *txn_step);
extern void output_message(OutputState *output, const Message *message);
extern void output_stale(OutputState *output, const Notice *notice);

/* The notice that the whole copy of a shape is stale. */
static inline Notice
output_stale_notice(const Shape *shape, StaleCause cause, const char *reason)
{
	return (Notice){NOTICE_STALE,
					shape->schema,
					shape->table,
					shape->view_name,
					.cause = cause,
					.reason = reason};
}

/* The counts of a rule's table in the transaction being sent.  There must be a slot. */
static inline RowCounts *
output_counts(OutputState *output, RulePlan *rule)
{
	return stats_counts(output->stats, &rule->stats, &rule->shape);
}

/* BEGIN waits for something to send, so that an empty transaction is silent. */
static inline void
output_ensure_begun(OutputState *output)
{
	if (unlikely(output->begin_pending))
		output_send_begin(output);
}

#endif

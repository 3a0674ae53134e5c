/*
 * output_state.h
 *		One consumer's rules and format, and the transaction being sent to it.
 */
#ifndef FILTERDECODE_OUTPUT_STATE_H
#define FILTERDECODE_OUTPUT_STATE_H

#include "plan/table_plan.h"

typedef struct Stream
{
	Options *options;
	const Format *format;
	Formatter *formatter;
	Writer writer;
	Planner planner;
	MemoryContext context;

	ReorderBufferTXN *txn; /* NULL for rows that do not come from the WAL */
	XLogRecPtr lsn; /* of the change in hand */
	ReorderBufferTXN *subtransaction; /* that made the change in hand */
	bool in_progress; /* the transaction is being sent before its end */
	bool begin_pending; /* nothing of the transaction has been sent yet */
} Stream;

extern Stream *stream_create(Options *options, bool batch_by_default, WriterSink sink,
							 void *sink_arg);
extern void stream_begin(Stream *stream, ReorderBufferTXN *txn);
extern void stream_send_begin(Stream *stream);
extern void stream_commit(Stream *stream, XLogRecPtr commit_lsn);
extern void stream_milestone(Stream *stream, const Milestone *milestone);
extern void stream_message(Stream *stream, const Message *message);
extern void stream_stale(Stream *stream, const RelationName *table, const char *view_name,
						 const char *reason);

/* BEGIN waits for something to send, so that an empty transaction is silent. */
static inline void
stream_ensure_begun(Stream *stream)
{
	if (unlikely(stream->begin_pending))
		stream_send_begin(stream);
}

#endif

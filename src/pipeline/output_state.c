/*
 * output_state.c
 *		One consumer's rules and format, and the transaction being sent to it.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "pipeline/output_state.h"

/* Needs a transaction.  The stream lasts as long as the current memory context. */
Stream *
stream_create(Options *options, bool batch_by_default, WriterSink sink, void *sink_arg)
{
	Stream *stream = palloc0(sizeof(Stream));
	bool batch = options->batch == BATCH_AUTO ? batch_by_default : options->batch == BATCH_ON;

	stream->context = CurrentMemoryContext;
	stream->options = options;
	stream->format = options->format;
	writer_init(&stream->writer,
				batch && (stream->format->features & FORMAT_LINES),
				sink,
				sink_arg);
	stream->formatter = stream->format->start(options, &stream->writer);
	stream->formatter->change_lsn = &stream->lsn;

	stream->planner.options = options;
	stream->planner.formatter = stream->formatter;
	stream->planner.rules = ruleset_create(options);
	stream->planner.row_context =
		AllocSetContextCreate(stream->context, "filterdecode row", ALLOCSET_DEFAULT_SIZES);
	return stream;
}

void
stream_begin(Stream *stream, ReorderBufferTXN *txn)
{
	stream->txn = txn;
	stream->lsn = txn->first_lsn;
	stream->begin_pending = true;
	if (stream->formatter->sends_empty_transactions)
		stream_send_begin(stream);
}

void
stream_send_begin(Stream *stream)
{
	stream->begin_pending = false;
	stream->format->begin(stream->formatter, stream->txn);
}

void
stream_commit(Stream *stream, XLogRecPtr commit_lsn)
{
	if (!stream->begin_pending)
	{
		stream->format->commit(stream->formatter, stream->txn, commit_lsn);
		writer_flush(&stream->writer);
	}
	stream->begin_pending = false;
	stream->txn = NULL;
}

/* A transaction that is sent before it commits is never left out as empty. */
void
stream_milestone(Stream *stream, const Milestone *milestone)
{
	bool opens =
		milestone->kind == MILESTONE_BEGIN_PREPARE || milestone->kind == MILESTONE_BLOCK_START;

	stream->txn = opens ? milestone->txn : NULL;
	stream->in_progress = milestone->kind == MILESTONE_BLOCK_START;
	stream->format->milestone(stream->formatter, milestone);
}

void
stream_message(Stream *stream, const Message *message)
{
	if (!stream->options->messages)
		return;
	if (message->transactional)
		stream_ensure_begun(stream);
	stream->format->message(stream->formatter, message);
	if (!message->transactional)
		writer_flush(&stream->writer);
}

/* Tells the consumer that its copy of a table needs a resync. */
void
stream_stale(Stream *stream, const RelationName *table, const char *view_name, const char *reason)
{
	Notice notice = {.kind = NOTICE_STALE,
					 .schema = table->schema,
					 .table = table->name,
					 .view_name = view_name,
					 .reason = reason};

	if (stream->format->notice != NULL)
	{
		stream_ensure_begun(stream);
		stream->format->notice(stream->formatter, &notice);
	}
	else
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the copy of table \"%s\" is stale: %s", relations_label(table), reason),
				errhint("Load it again, for example with filterdecode.resync()."));
}

/*
 * writer.c
 *		Gathers a format's output into messages.
 *
 * A client such as pg_recvlogical makes system calls for each message, which
 * cost more than encoding a row.  Lines can share a message, but only within a
 * transaction: keepalives let the client confirm past a commit whose output we
 * still held.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "format/writer.h"

#define BATCH_BYTES (120 * 1024)

/* Leaves room for the headers that the server puts around a message. */
#define MAX_MESSAGE_BYTES (MaxAllocSize - 1024)

/* After a huge value, give the memory back. */
#define MAX_IDLE_BYTES (16 * BATCH_BYTES)

/* Sets up a writer, with its buffer in the current memory context. */
void
writer_init(Writer *writer, bool batching, WriterSink sink, void *sink_arg)
{
	*writer = (Writer){.batching = batching, .sink = sink, .sink_arg = sink_arg};
	initStringInfo(&writer->buffer);
}

/* Enlarges the buffer for writer_reserve(), up to the size of the largest message. */
void
writer_grow(StringInfo buffer, size_t needed)
{
	if (buffer->len + needed >= MAX_MESSAGE_BYTES)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("one message cannot be larger than 1 GB"),
				errhint("Leave the largest values out of the rule."));
	enlargeStringInfo(buffer, (int) needed);
	buffer->maxlen = Min(buffer->maxlen, (int) MAX_MESSAGE_BYTES);
}

/* Passes the buffer to the sink as one message, and empties it. */
static void
send_buffer(Writer *writer, bool positioned)
{
	StringInfo buffer = &writer->buffer;

	/* The client ends a message's last line itself. */
	writer->sink(writer->sink_arg,
				 buffer->data,
				 buffer->len - (writer->separated_at > 0 && buffer->len == writer->separated_at),
				 positioned);
	writer->separated_at = 0;
	buffer->len = 0;
	if (unlikely(buffer->maxlen > MAX_IDLE_BYTES))
	{
		buffer->maxlen = 2 * BATCH_BYTES;
		buffer->data = repalloc(buffer->data, buffer->maxlen);
	}
}

/* Sends what was written, or when batching keeps it as a line. */
void
writer_end_message(Writer *writer)
{
	if (writer->batching && writer->buffer.len < BATCH_BYTES)
	{
		writer_append_char(&writer->buffer, '\n');
		writer->separated_at = writer->buffer.len;
	}
	else
		send_buffer(writer, true);
}

/* Ends a message that only makes sense together with the next one. */
void
writer_end_preamble(Writer *writer)
{
	if (writer->batching)
		writer_end_message(writer);
	else
		send_buffer(writer, false);
}

/* Sends the lines that are being kept. */
void
writer_flush(Writer *writer)
{
	if (writer->separated_at > 0)
		send_buffer(writer, true);
}

/* Takes back the part of a message that was written after "length". */
void
writer_rewind(Writer *writer, int length)
{
	Assert(length >= writer->separated_at);
	writer->buffer.len = length;
}

/* Returns the scratch buffer's content, and empties it. */
Fragment
writer_take_fragment(StringInfo scratch)
{
	char *data = palloc0(scratch->len + FRAGMENT_BLOCK);
	Fragment fragment = {data, scratch->len};

	memcpy(data, scratch->data, scratch->len);
	resetStringInfo(scratch);
	return fragment;
}

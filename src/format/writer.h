/*
 * writer.h
 *		Gathers a format's output into messages.
 */
#ifndef FILTERDECODE_WRITER_H
#define FILTERDECODE_WRITER_H

#include "lib/stringinfo.h"

/* Sends one message.  "positioned" is false if a client must not confirm its LSN. */
typedef void (*WriterSink)(void *arg, const char *data, int length, bool positioned);

typedef struct Writer
{
	StringInfoData buffer;
	bool batching; /* whole lines share a message */
	int separated_at; /* the length just after a line's separator, else 0 */
	WriterSink sink;
	void *sink_arg;
} Writer;

extern void writer_init(Writer *writer, bool batching, WriterSink sink, void *sink_arg);
extern void writer_end_message(Writer *writer);
extern void writer_end_preamble(Writer *writer);
extern void writer_flush(Writer *writer);
extern void writer_rewind(Writer *writer, int length);
extern void writer_grow(StringInfo buffer, size_t needed);

/*
 * Makes room for "needed" more bytes, and returns a cursor to write them at.
 * Pass the advanced cursor to writer_commit().  Unlike the StringInfo
 * functions, these keep no terminating zero.
 */
static inline char *
writer_reserve(StringInfo buffer, size_t needed)
{
	if (unlikely(needed >= (size_t) (buffer->maxlen - buffer->len)))
		writer_grow(buffer, needed);
	return buffer->data + buffer->len;
}

/* Makes what was written up to the cursor part of the buffer. */
static inline void
writer_commit(StringInfo buffer, const char *cursor)
{
	buffer->len = (int) (cursor - buffer->data);
}

/* Appends bytes. */
static inline void
writer_append(StringInfo buffer, const char *data, size_t length)
{
	char *cursor = writer_reserve(buffer, length);

	buffer->len += (int) length;
	memcpy(cursor, data, length);
}

/* Appends one byte. */
static inline void
writer_append_char(StringInfo buffer, char c)
{
	writer_append(buffer, &c, 1);
}

#define writer_append_literal(buffer, literal)                                                     \
	writer_append(buffer, "" literal, sizeof(literal) - 1)

/*
 * Puts brackets around the items written since offset "start".  Each was
 * written with a leading comma, which saves a test for each; the first comma
 * becomes "opening".
 */
static inline void
writer_enclose_list(StringInfo buffer, int start, char opening, char closing)
{
	if (unlikely(buffer->len == start))
		writer_append_char(buffer, ',');
	buffer->data[start] = opening;
	writer_append_char(buffer, closing);
}

/* Constant text, padded so that it can be copied in whole blocks. */
typedef struct Fragment
{
	const char *data;
	size_t length;
} Fragment;

#define FRAGMENT_BLOCK 16

extern Fragment writer_take_fragment(StringInfo scratch);

/* Appends a fragment.  Copies of a fixed size compile to a few instructions. */
static inline void
writer_append_fragment(StringInfo buffer, const Fragment *fragment)
{
	const char *data = fragment->data;
	size_t length = fragment->length;
	char *cursor = writer_reserve(buffer, length + FRAGMENT_BLOCK);

	buffer->len += (int) length;
	memcpy(cursor, data, FRAGMENT_BLOCK);
	for (size_t copied = FRAGMENT_BLOCK; copied < length; copied += FRAGMENT_BLOCK)
		memcpy(cursor + copied, data + copied, FRAGMENT_BLOCK);
}

#endif

/*
 * json_string.h
 *		Writes text as a JSON string.
 */
#ifndef FILTERDECODE_JSON_STRING_H
#define FILTERDECODE_JSON_STRING_H

#include "format/writer.h"

extern void json_write_string(StringInfo out, const char *text, size_t length);
extern void json_write_base64(StringInfo out, const char *bytes, size_t length);

/* The same for a zero-terminated string. */
static inline void
json_write_cstring(StringInfo out, const char *text)
{
	json_write_string(out, text, strlen(text));
}

/* Opens a string of at most "room" bytes that need no escapes, and returns the cursor. */
static inline char *
json_open_quote(StringInfo out, size_t room)
{
	char *cursor = writer_reserve(out, room + 2);

	*cursor = '"';
	return cursor + 1;
}

/* Closes such a string at the cursor, and commits it. */
static inline void
json_close_quote(StringInfo out, char *cursor)
{
	*cursor = '"';
	writer_commit(out, cursor + 1);
}

#endif

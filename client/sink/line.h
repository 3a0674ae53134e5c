/*
 * line.h
 *		Finds the parts of an event's line, and leaves the line as it is.
 */
#ifndef FILTERDECODE_LINE_H
#define FILTERDECODE_LINE_H

#include "source/event.h"

/* A part of a line.  "data" is NULL if the line lacks it. */
typedef struct Span
{
	const char *data;
	size_t length;
} Span;

typedef struct Line
{
	Op op;
	XLogRecPtr lsn; /* of a begin or a commit */
	Span text;
	Span names; /* the fields "schema", "table" and "view", each with the comma before it */
	Span route; /* a JSON value */
	Span key; /* of a row: a JSON object */
	Span rest; /* of a row: all after those, from a comma to the closing brace */
} Line;

extern void line_scan(Line *line, const Event *event);
extern QualifiedName line_copy(const Line *line);
extern bool span_next_member(Span *members, Span *name, Span *value);
extern Span span_member(Span object, const char *name);
extern Span span_text(Span value);

/* Is it an insert, an update, a delete or an upsert? */
static inline bool
line_is_row(const Line *line)
{
	return line->op <= OP_UPSERT;
}

/* A whole text. */
static inline Span
span_of(const char *text)
{
	return (Span){text, strlen(text)};
}

/* Do they have the same bytes? */
static inline bool
span_equal(Span a, Span b)
{
	return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

/* The arguments for "%.*s". */
#define SPAN_ARGS(span) (int) (span).length, (span).data

#endif

/*
 * line.c
 *		Finds the parts of an event's line, and leaves the line as it is.
 *
 * A sink passes rows on without parsing them.  The plugin writes no white space,
 * and puts the fields that say where a row goes before the row.
 */
#include "postgres_fe.h"

#include "base/failure.h"
#include "sink/line.h"

/* Returns the place after a JSON value, however deeply that is nested. */
static inline const char *
skip_value(const char *cursor, const char *end)
{
	for (size_t depth = 0; cursor < end; cursor++)
	{
		if (*cursor == '"')
		{
			for (cursor++; cursor < end && *cursor != '"'; cursor++)
				cursor += *cursor == '\\';
		}
		else if (*cursor == '{' || *cursor == '[')
			depth++;
		else if (depth == 0 && (*cursor == ',' || *cursor == ':' || *cursor == '}'))
			return cursor;
		else if (*cursor == '}' || *cursor == ']')
			depth--;
	}
	fail(.message = "the server sent invalid JSON");
}

/* If "members" goes on with that label, moves past the field and returns its value. */
static inline Span
take_field(Span *members, const char *label)
{
	size_t length = strlen(label);
	const char *end = members->data + members->length;
	const char *value;

	if (members->length < length || memcmp(members->data, label, length) != 0)
		return (Span){0};
	value = members->data + length;
	members->data = skip_value(value, end);
	members->length = end - members->data;
	return (Span){value, members->data - value};
}

/* Moves past the next member of an object, or of the rest of one.  False if there is none. */
bool
span_next_member(Span *members, Span *name, Span *value)
{
	if (members->length <= 2)
		return false;
	*name = take_field(members, members->data[0] == '{' ? "{" : ",");
	*value = take_field(members, ":");
	if (name->length < 2 || value->data == NULL)
		fail(.message = "the server sent invalid JSON");
	*name = (Span){name->data + 1, name->length - 2};
	return true;
}

/* The value of a member of an object, or of the rest of one. */
Span
span_member(Span object, const char *name)
{
	Span found;
	Span value;

	while (span_next_member(&object, &found, &value))
		if (span_equal(found, span_of(name)))
			return value;
	return (Span){0};
}

/* The content of a string, or any other value's JSON.  For null, "data" is NULL. */
Span
span_text(Span value)
{
	if (span_equal(value, span_of("null")))
		return (Span){0};
	if (value.data[0] != '"')
		return value;
	if (memchr(value.data, '\\', value.length) == NULL)
		return (Span){value.data + 1, value.length - 2};
	return span_of(json_parse_copy(pool_printf("%.*s", SPAN_ARGS(value)))->text);
}

/* Finds the parts of an event that event_skim() has read. */
void
line_scan(Line *line, const Event *event)
{
	Span rest = {event->line, event->length};

	*line = (Line){.op = event->op, .lsn = event->lsn, .text = rest};
	if (line->op == OP_BEGIN || line->op == OP_COMMIT || line->op == OP_TYPE ||
		line->op == OP_OTHER)
		return;

	(void) take_field(&rest, "{\"op\":");
	line->names.data = rest.data;
	(void) take_field(&rest, ",\"schema\":");
	(void) take_field(&rest, ",\"table\":");
	(void) take_field(&rest, ",\"view\":");
	line->names.length = rest.data - line->names.data;
	if (line_is_row(line))
	{
		line->route = take_field(&rest, ",\"route\":");
		line->key = take_field(&rest, ",\"key\":");
	}
	else
		line->route = span_member(rest, "route");
	line->rest = rest;
}

/* The table or the view that a line with "names" speaks of. */
QualifiedName
line_copy(const Line *line)
{
	Assert(line->names.length > 0);
	return name_of_copy(json_parse_copy(pool_printf("{\"op\":0%.*s}", SPAN_ARGS(line->names))));
}

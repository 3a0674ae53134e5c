/*
 * quote.c
 *		Puts names and values into SQL, and into the text format of COPY.
 *
 * Every connection has client_encoding UTF8 and standard_conforming_strings on.
 * Names are always quoted, as the servers' lists of keywords differ, and not
 * with fmtId(), whose buffer our threads would share.
 */
#include "postgres_fe.h"

#include "fe_utils/string_utils.h"

#include "base/failure.h"
#include "base/quote.h"

/* Encloses a text in a quote character, which is doubled inside. */
static char *
enclose(const char *text, char quote)
{
	char *quoted = pool_alloc(2 * strlen(text) + 3);
	char *end = quoted;

	*end++ = quote;
	for (; *text != '\0'; text++)
	{
		if (*text == quote)
			*end++ = quote;
		*end++ = *text;
	}
	*end = quote;
	return quoted;
}

/* An identifier. */
char *
quote_name(const char *name)
{
	return enclose(name, '"');
}

/* An identifier with its schema. */
char *
quote_qualified(const char *schema, const char *name)
{
	return pool_printf("%s.%s", quote_name(schema), quote_name(name));
}

/* Identifiers with commas between them. */
char *
quote_names(List names)
{
	List quoted = {0};

	foreach (const char, name, names)
		list_append(&quoted, quote_name(name));
	return list_join(quoted, ", ");
}

/* A string constant, or the word NULL. */
char *
quote_literal(const char *text)
{
	return text ? enclose(text, '\'') : pool_strdup("NULL");
}

/* The text form of an array, for a parameter. */
char *
array_text(List texts)
{
	PQExpBufferData array;
	char *text;

	initPQExpBuffer(&array);
	appendPQExpBufferChar(&array, '{');
	foreach (const char, element, texts)
		appendPGArray(&array, element);
	appendPQExpBufferChar(&array, '}');
	if (PQExpBufferDataBroken(array))
		fail(.message = "out of memory");
	text = pool_strdup(array.data);
	termPQExpBuffer(&array);
	return text;
}

/* The text form of a position in the WAL. */
char *
lsn_text(XLogRecPtr lsn)
{
	return pool_printf("%X/%X", LSN_FORMAT_ARGS(lsn));
}

/* Reads what a server printed as a position; NULL is none. */
XLogRecPtr
lsn_parse(const char *text)
{
	char *slash;
	uint64 high;

	if (text == NULL)
		return InvalidXLogRecPtr;
	high = strtoul(text, &slash, 16);
	if (*slash != '/')
		fail(.message = pool_printf("invalid position \"%s\"", text));
	return high << 32 | strtoul(slash + 1, NULL, 16);
}

/* Appends a value and a tab to a line of COPY.  The text is NULL, or ends with a zero byte. */
void
copy_append_value(StringInfo line, const char *text, int length)
{
	const char *end;

	if (text == NULL)
	{
		appendBinaryStringInfo(line, "\\N\t", 3);
		return;
	}
	for (end = text + length;; text++)
	{
		size_t plain = strcspn(text, "\\\t\n\r");

		appendBinaryStringInfoNT(line, text, plain);
		if ((text += plain) == end)
			break;
		appendStringInfoChar(line, '\\');
		appendStringInfoChar(line, *text == '\n' ? 'n' : *text == '\r' ? 'r' : *text);
	}
	appendStringInfoCharMacro(line, '\t');
}

/* Ends the line of COPY that began at that offset. */
void
copy_end_line(StringInfo line, int start)
{
	if (line->len > start)
		line->len--;
	appendStringInfoCharMacro(line, '\n');
}

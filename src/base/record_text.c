/*
 * record_text.c
 *		Numbers and names as one text, which reads the same on every major.
 *
 * The text is a list of identifiers, with commas between them.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/varlena.h"

#include "base/record_text.h"

/* Appends a number. */
void
record_put_number(StringInfo out, uint32 number)
{
	appendStringInfo(out, "%s%u", out->len > 0 ? "," : "", number);
}

/* Appends a name, which may be empty. */
void
record_put_name(StringInfo out, const char *name)
{
	appendStringInfo(out, "%s%s", out->len > 0 ? "," : "", quote_identifier(name));
}

/* Raises the error for a text that its reader's counterpart did not write. */
void
record_report_malformed(void)
{
	ereport(ERROR,
			errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("the names that a feed remembers are malformed"),
			errhint("Change a feed only with filterdecode.set_feed()."));
}

/* Starts to read a text. */
RecordReader
record_reader(const char *text)
{
	RecordReader reader = {0};

	if (!SplitIdentifierString(pstrdup(text), ',', &reader.fields))
		record_report_malformed();
	return reader;
}

/* Reads a name. */
char *
record_get_name(RecordReader *reader)
{
	if (!record_has_more(reader))
		record_report_malformed();
	return list_nth(reader->fields, reader->next++);
}

/* Reads a number. */
uint32
record_get_number(RecordReader *reader, uint32 maximum)
{
	const char *field = record_get_name(reader);
	char *end;
	uint64 number = strtou64(field, &end, 10);

	if (end == field || *end != '\0' || number > maximum)
		record_report_malformed();
	return (uint32) number;
}

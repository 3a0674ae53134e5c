/*
 * json_fields.c
 *		The fields that several kinds of JSON event have.
 */
#include "postgres.h"

#include "base/try_catch.h"
#include "format/encode/json_string.h"
#include "format/encode/transcode.h"
#include "format/json/json_fields.h"

/* The arguments of write_value(). */
typedef struct ValueField
{
	StringInfo out;
	JsonType type;
	Datum value;
} ValueField;

/* How the consumer wants values to be written. */
JsonValueContext
json_value_style(const Options *options)
{
	return (JsonValueContext){
		.as_text = options->values == VALUES_TEXT,
		.quote_big_numbers = options->big_numbers == BIG_NUMBERS_STRING,
	};
}

/* Appends ,"name": to an open object. */
void
json_write_label(StringInfo out, const char *name)
{
	writer_append_char(out, ',');
	json_write_cstring(out, name);
	writer_append_char(out, ':');
}

/* Appends ,"name":"value" to an open object. */
void
json_write_field(StringInfo out, const char *name, const char *value)
{
	json_write_label(out, name);
	json_write_cstring(out, value);
}

/* Opens an event's object with its "op" and the table that it is about. */
void
json_write_opening(StringInfo out, const char *op, const char *schema, const char *table,
				   const char *view_name)
{
	writer_append_literal(out, "{\"op\":");
	json_write_cstring(out, op);
	json_write_field(out, "schema", schema);
	json_write_field(out, "table", table);
	if (view_name != NULL)
		json_write_field(out, "view", view_name);
}

/* Writes a value as valid UTF-8, for try_catch(). */
static void
write_value(void *arg)
{
	const ValueField *field = arg;
	Transcoder *transcoder = transcode_create();
	int start = field->out->len;

	field->type.write(field->out, field->value, &field->type);
	if (transcoder != NULL)
		(void) transcode_json(transcoder, field->out, start, UNTRANSLATABLE_RAISES);
}

/*
 * Appends a field whose value is written as in a row, to an event that cannot be
 * skipped.  If the value cannot be encoded, appends nothing and returns false.
 */
bool
json_try_value_field(Formatter *self, const char *name, Oid type, Datum value)
{
	JsonValueContext style = json_value_style(self->options);
	ValueField field = {&self->writer->buffer, json_value_prepare(type, &style), value};
	int start = field.out->len;

	json_write_label(field.out, name);
	if (try_catch(write_value, &field, CATCH_SERVER_ERRORS | CATCH_IN_SUBXACT | CATCH_FIXED_GUCS) ==
		NULL)
		return true;
	writer_rewind(self->writer, start);
	return false;
}

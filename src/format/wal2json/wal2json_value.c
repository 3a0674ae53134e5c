/*
 * wal2json_value.c
 *		Writes a value as wal2json does.
 *
 * Numbers and booleans are JSON's own, and bytea is bare hexadecimal.  Anything
 * else, domains included, is a string of the type's text form under the
 * connection's settings.  A reload can change those, so they are read each time.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/datetime.h"
#include "utils/float.h"
#include "utils/lsyscache.h"

#include "format/encode/json_document.h"
#include "format/encode/json_string.h"
#include "format/encode/scalar.h"
#include "format/encode/type_output.h"
#include "format/wal2json/wal2json_value.h"

#define MAX_IDLE_SCRATCH (64 * 1024)

/* Writes an oid as a number. */
static void
write_oid(StringInfo out, Datum value, const JsonType *type)
{
	scalar_append_int(out, DatumGetObjectId(value));
}

/* Writes a float through its output function, which rounds as extra_float_digits says. */
static void
write_rounded_float(StringInfo out, PGFunction output, Datum value)
{
	char *text = DatumGetCString(DirectFunctionCall1(output, value));

	writer_append(out, text, strlen(text));
	pfree(text);
}

/* Writes what float4out() gives. */
static void
write_float4(StringInfo out, Datum value, const JsonType *type)
{
	char *cursor = writer_reserve(out, FLOAT_SHORTEST_DECIMAL_LEN);

	if (extra_float_digits > 0)
		writer_commit(out, cursor + float_to_shortest_decimal_bufn(DatumGetFloat4(value), cursor));
	else
		write_rounded_float(out, float4out, value);
}

/* Writes what float8out() gives. */
static void
write_float8(StringInfo out, Datum value, const JsonType *type)
{
	char *cursor = writer_reserve(out, DOUBLE_SHORTEST_DECIMAL_LEN);

	if (extra_float_digits > 0)
		writer_commit(out, cursor + double_to_shortest_decimal_bufn(DatumGetFloat8(value), cursor));
	else
		write_rounded_float(out, float8out, value);
}

/* Writes what numeric_out() gives. */
static void
write_numeric(StringInfo out, Datum value, const JsonType *type)
{
	scalar_append_numeric(out, scalar_unpack(value));
}

/* Writes a number in quotes.  type->details is the number's own JsonType. */
static void
write_number_as_string(StringInfo out, Datum value, const JsonType *type)
{
	const JsonType *number = type->details;

	writer_append_char(out, '"');
	number->write(out, value, number);
	writer_append_char(out, '"');
}

/* Writes a number, or null for NaN and the infinities, which alone end with a letter. */
static void
write_finite_number(StringInfo out, Datum value, const JsonType *type)
{
	const JsonType *number = type->details;
	int start = out->len;

	number->write(out, value, number);
	if (unlikely(out->data[out->len - 1] > '9'))
	{
		out->len = start;
		writer_append_literal(out, "null");
	}
}

/* Writes a bytea as a string of hexadecimal digits, without \x. */
static void
write_bytea(StringInfo out, Datum value, const JsonType *type)
{
	struct varlena *bytes = scalar_unpack(value);
	size_t length = VARSIZE_ANY_EXHDR(bytes);
	char *cursor = json_open_quote(out, 2 * length);

	json_close_quote(out, cursor + hex_encode(VARDATA_ANY(bytes), length, cursor));
}

/*
 * Closes the string of an ISO date or timestamp at the cursor.  If that is
 * NULL, or DateStyle is not ISO, the output function prints the value instead.
 */
static inline void
finish_datetime(StringInfo out, char *cursor, PGFunction output, Datum value)
{
	char *text;

	if (likely(cursor != NULL && DateStyle == USE_ISO_DATES))
	{
		json_close_quote(out, cursor);
		return;
	}
	text = DatumGetCString(DirectFunctionCall1(output, value));
	json_write_cstring(out, text);
	pfree(text);
}

/* Writes a string of what date_out() gives. */
static void
write_date(StringInfo out, Datum value, const JsonType *type)
{
	char *cursor = scalar_date(json_open_quote(out, SCALAR_ROOM), DatumGetDateADT(value));

	finish_datetime(out, cursor, date_out, value);
}

/* Writes a string of what timestamp_out() gives. */
static void
write_timestamp(StringInfo out, Datum value, const JsonType *type)
{
	char *cursor =
		scalar_timestamp(json_open_quote(out, SCALAR_ROOM), DatumGetTimestamp(value), ' ');

	finish_datetime(out, cursor, timestamp_out, value);
}

/* Finds the session's offset from UTC at a time, in seconds east.  Returns false on failure. */
static bool
zone_offset_at(TimestampTz time, long *offset)
{
	struct pg_tm fields;
	fsec_t fraction;
	int west;

	if (TIMESTAMP_NOT_FINITE(time))
		return false;
	if (pg_get_timezone_offset(session_timezone, offset))
		return true;
	if (timestamp2tm(time, &west, &fields, &fraction, NULL, NULL) != 0)
		return false;
	*offset = -west;
	return true;
}

/* Writes a string of what timestamptz_out() gives.  We print offsets of whole hours ourselves. */
static void
write_timestamptz(StringInfo out, Datum value, const JsonType *type)
{
	TimestampTz time = DatumGetTimestampTz(value);
	char *cursor = NULL;
	long offset = 0;

	if (DateStyle == USE_ISO_DATES && zone_offset_at(time, &offset) &&
		offset % SECS_PER_HOUR == 0 && labs(offset) < SECS_PER_DAY)
		cursor =
			scalar_timestamp(json_open_quote(out, SCALAR_ROOM), time + offset * USECS_PER_SEC, ' ');
	if (cursor != NULL)
	{
		long hours = labs(offset) / SECS_PER_HOUR;

		*cursor++ = offset < 0 ? '-' : '+';
		*cursor++ = (char) ('0' + hours / 10);
		*cursor++ = (char) ('0' + hours % 10);
	}
	finish_datetime(out, cursor, timestamptz_out, value);
}

/* Writes a string of what jsonb_out() gives.  type->details is a scratch buffer. */
static void
write_jsonb(StringInfo out, Datum value, const JsonType *type)
{
	struct varlena *jsonb = scalar_unpack(value);
	StringInfo scratch = type->details;

	scratch->len = 0;
	json_write_jsonb(scratch, VARDATA_ANY(jsonb), VARSIZE_ANY_EXHDR(jsonb), true);
	json_write_string(out, scratch->data, scratch->len);
	if (unlikely(scratch->maxlen > MAX_IDLE_SCRATCH))
	{
		scratch->data = repalloc(scratch->data, MAX_IDLE_SCRATCH);
		scratch->maxlen = MAX_IDLE_SCRATCH;
	}
}

/* Writes a value's text form, with any bytea inside it in hexadecimal whatever the setting. */
static void
write_printed(StringInfo out, Datum value, const JsonType *type)
{
	int setting = bytea_output;

	if (likely(setting == BYTEA_OUTPUT_HEX))
	{
		json_write_printed(out, value, type);
		return;
	}

	bytea_output = BYTEA_OUTPUT_HEX;
	PG_TRY();
	{
		json_write_printed(out, value, type);
	}
	PG_FINALLY();
	{
		bytea_output = setting;
	}
	PG_END_TRY();
}

/* Returns the writer of a type that wal2json takes for a number, or NULL. */
static JsonValueWriter
number_writer(Oid type)
{
	switch (type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return json_value_direct_writer(type, false);
		case OIDOID:
			return write_oid;
		case FLOAT4OID:
			return write_float4;
		case FLOAT8OID:
			return write_float8;
		case NUMERICOID:
			return write_numeric;
		default:
			return NULL;
	}
}

/* Returns our own writer of a type that is sent as a string, or NULL. */
static JsonValueWriter
string_writer(Oid type)
{
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case UUIDOID:
		case TIMEOID:
			return json_value_direct_writer(type, false);
		case JSONOID:
			return json_value_direct_writer(TEXTOID, false);
		case DATEOID:
			return write_date;
		case TIMESTAMPOID:
			return write_timestamp;
		case TIMESTAMPTZOID:
			return write_timestamptz;
		default:
			return NULL;
	}
}

/* Wraps a number's writer, to quote it or to keep NaN out of the JSON. */
static JsonType
prepare_number(Oid type, bool as_string)
{
	JsonType *number = palloc0(sizeof(JsonType));

	number->write = number_writer(type);
	if (as_string)
		return (JsonType){write_number_as_string, number};
	if (type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID)
		return (JsonType){write_finite_number, number};
	return *number;
}

/* Returns the writer for a type, and sets *calls_server if that may raise any error. */
JsonType
wal2json_value_prepare(Oid type, bool numbers_as_strings, bool *calls_server)
{
	Oid base = getBaseType(type);

	if (type == BOOLOID)
		return (JsonType){json_value_direct_writer(type, false)};
	if (type == BYTEAOID)
		return (JsonType){write_bytea};
	if (number_writer(base) != NULL)
		return prepare_number(base, numbers_as_strings || type != base);
	if (string_writer(base) != NULL)
		return (JsonType){string_writer(base)};
	if (base == JSONBOID)
		return (JsonType){write_jsonb, makeStringInfo()};
	*calls_server = true;
	return (JsonType){write_printed, type_output_prepare(type, false)};
}

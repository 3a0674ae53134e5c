/*
 * debezium_value.c
 *		The values that the Debezium format writes otherwise than the JSON format.
 *
 * Flink's reader takes no offset but "Z", and bytes only in base64.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/jsonb.h"

#include "format/debezium/debezium_value.h"
#include "format/encode/json_string.h"
#include "format/encode/scalar.h"

/* Writes a bytea as a string in base64. */
static void
write_bytea(StringInfo out, Datum value, const JsonType *type)
{
	struct varlena *bytes = scalar_unpack(value);

	json_write_base64(out, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
}

/* Writes a timestamptz in UTC.  Outside the years 1 to 9999 it is as in the JSON format. */
static void
write_timestamptz(StringInfo out, Datum value, const JsonType *type)
{
	char *cursor =
		scalar_timestamp(json_open_quote(out, SCALAR_ROOM), DatumGetTimestampTz(value), 'T');

	if (unlikely(cursor == NULL))
	{
		json_write_timestamptz(out, value, type);
		return;
	}
	*cursor++ = 'Z';
	json_close_quote(out, cursor);
}

/* Writes a timetz in UTC. */
static void
write_timetz(StringInfo out, Datum value, const JsonType *type)
{
	const TimeTzADT *time = DatumGetTimeTzADTP(value);
	TimeADT utc = (time->time + time->zone * USECS_PER_SEC + USECS_PER_DAY) % USECS_PER_DAY;
	char *cursor = scalar_time(json_open_quote(out, SCALAR_ROOM), utc);

	*cursor++ = 'Z';
	json_close_quote(out, cursor);
}

/* Writes a jsonb value as a string of its text. */
static void
write_jsonb(StringInfo out, Datum value, const JsonType *type)
{
	Jsonb *jsonb = DatumGetJsonbP(value);
	char *text = JsonbToCString(NULL, &jsonb->root, (int) VARSIZE(jsonb));

	json_write_cstring(out, text);
	pfree(text);
}

/* For JsonValueContext.own_writer. */
JsonValueWriter
debezium_value_writer(Oid type)
{
	switch (type)
	{
		case BYTEAOID:
			return write_bytea;
		case TIMESTAMPTZOID:
			return write_timestamptz;
		case TIMETZOID:
			return write_timetz;
		case JSONOID:
			return json_value_direct_writer(TEXTOID, false);
		case JSONBOID:
			return write_jsonb;
		default:
			return NULL;
	}
}

/*
 * pgoutput_value.c
 *		Writes a value as a column of the protocol's TupleData.
 *
 * As with pgoutput, text follows the connection's settings and encoding.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "replication/logicalproto.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "format/encode/json_document.h"
#include "format/encode/scalar.h"
#include "format/pgoutput/pgoutput_value.h"
#include "lookup/type_lookup.h"

typedef void (*WireWriter)(StringInfo out, Datum value, WireType *type);

/* Writes what the output function gives, in the client's encoding. */
static void
print_by_function(StringInfo out, Datum value, WireType *type)
{
	char *text = type_output_text(type->output, value);
	char *converted = pg_server_to_client(text, (int) strlen(text));

	writer_append(out, converted, strlen(converted));
	pfree(text);
}

/* Writes what the send function gives. */
static void
send_by_function(StringInfo out, Datum value, WireType *type)
{
	bytea *bytes = type_output_binary(type->output, value);

	writer_append(out, VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);
	pfree(bytes);
}

/* Writes a value whose stored bytes are its wire form. */
static void
copy_varlena(StringInfo out, Datum value, WireType *type)
{
	struct varlena *data = scalar_unpack(value);

	writer_append(out, VARDATA_ANY(data), VARSIZE_ANY_EXHDR(data));
}

/* Writes the binary form of a type that is stored as an int32. */
static void
send_four_bytes(StringInfo out, Datum value, WireType *type)
{
	uint32 swapped = pg_hton32(DatumGetUInt32(value));

	writer_append(out, (char *) &swapped, sizeof(swapped));
}

/* The same for an int64. */
static void
send_eight_bytes(StringInfo out, Datum value, WireType *type)
{
	uint64 swapped = pg_hton64(DatumGetInt64(value));

	writer_append(out, (char *) &swapped, sizeof(swapped));
}

/* Writes what boolout() gives. */
static void
print_bool(StringInfo out, Datum value, WireType *type)
{
	writer_append_char(out, DatumGetBool(value) ? 't' : 'f');
}

/* Writes what int4out() gives. */
static void
print_int4(StringInfo out, Datum value, WireType *type)
{
	scalar_append_int(out, DatumGetInt32(value));
}

/* Writes what int8out() gives. */
static void
print_int8(StringInfo out, Datum value, WireType *type)
{
	scalar_append_int(out, DatumGetInt64(value));
}

/* Writes what uuid_out() gives. */
static void
print_uuid(StringInfo out, Datum value, WireType *type)
{
	writer_commit(out, scalar_uuid(writer_reserve(out, SCALAR_ROOM), DatumGetUUIDP(value)));
}

/* Writes what numeric_out() gives. */
static void
print_numeric(StringInfo out, Datum value, WireType *type)
{
	scalar_append_numeric(out, scalar_unpack(value));
}

/* Writes what jsonb_out() gives. */
static void
print_jsonb(StringInfo out, Datum value, WireType *type)
{
	struct varlena *jsonb = scalar_unpack(value);

	json_write_jsonb(out, VARDATA_ANY(jsonb), VARSIZE_ANY_EXHDR(jsonb), true);
}

/*
 * Writes what timestamptz_out() gives, without calling it under DateStyle ISO
 * in UTC.  A reload can change the settings at any time, so each value checks
 * them.
 */
static void
print_timestamptz(StringInfo out, Datum value, WireType *type)
{
	char *cursor = NULL;
	long offset;

	if (DateStyle == USE_ISO_DATES && pg_get_timezone_offset(session_timezone, &offset) &&
		offset == 0)
		cursor =
			scalar_timestamp(writer_reserve(out, SCALAR_ROOM), DatumGetTimestampTz(value), ' ');
	if (cursor == NULL)
	{
		print_by_function(out, value, type);
		return;
	}
	writer_commit(out, cursor);
	writer_append_literal(out, "+00");
}

/* Can text be sent without converting its encoding? */
static bool
client_takes_text_as_stored(void)
{
	int client = pg_get_client_encoding();

	return client == GetDatabaseEncoding() || client == PG_SQL_ASCII;
}

/* Returns our own writer of a type's text form, or NULL. */
static WireWriter
direct_printer(Oid type)
{
	switch (type)
	{
		case BOOLOID:
			return print_bool;
		case INT4OID:
			return print_int4;
		case INT8OID:
			return print_int8;
		case NUMERICOID:
			return print_numeric;
		case UUIDOID:
			return print_uuid;
		case TIMESTAMPTZOID:
			return print_timestamptz;
		case JSONBOID:
			return client_takes_text_as_stored() ? print_jsonb : NULL;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return client_takes_text_as_stored() ? copy_varlena : NULL;
		default:
			return NULL;
	}
}

/* Returns our own writer of a type's binary form, or NULL. */
static WireWriter
direct_sender(Oid type)
{
	switch (type)
	{
		case INT4OID:
		case DATEOID:
			return send_four_bytes;
		case INT8OID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return send_eight_bytes;
		case BYTEAOID:
			return copy_varlena;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return client_takes_text_as_stored() ? copy_varlena : NULL;
		default:
			return NULL;
	}
}

/* Picks the writer for a type.  One that has no binary form is always sent as text. */
void
pgoutput_value_prepare(WireType *wire, Oid type, bool binary)
{
	Oid base = getBaseType(type);

	binary &= OidIsValid(type_lookup(type).typsend);
	wire->representation = binary ? LOGICALREP_COLUMN_BINARY : LOGICALREP_COLUMN_TEXT;
	wire->output = type_output_prepare(type, binary);
	wire->write = binary ? direct_sender(base) : direct_printer(base);
	wire->calls_server = wire->write == NULL;
	if (wire->write == NULL)
		wire->write = binary ? send_by_function : print_by_function;
}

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

static void
print_by_function(StringInfo out, Datum value, WireType *type)
{
	char *text = type_output_text(type->output, value);
	char *converted = pg_server_to_client(text, (int) strlen(text));

	writer_append(out, converted, strlen(converted));
	pfree(text);
}

static void
send_by_function(StringInfo out, Datum value, WireType *type)
{
	bytea *bytes = type_output_binary(type->output, value);

	writer_append(out, VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);
	pfree(bytes);
}

static void
copy_varlena(StringInfo out, Datum value, WireType *type)
{
	struct varlena *data = scalar_unpack(value);

	writer_append(out, VARDATA_ANY(data), VARSIZE_ANY_EXHDR(data));
}

static void
send_four_bytes(StringInfo out, Datum value, WireType *type)
{
	uint32 swapped = pg_hton32(DatumGetUInt32(value));

	writer_append(out, (char *) &swapped, sizeof(swapped));
}

static void
send_eight_bytes(StringInfo out, Datum value, WireType *type)
{
	uint64 swapped = pg_hton64(DatumGetInt64(value));

	writer_append(out, (char *) &swapped, sizeof(swapped));
}

static void
print_bool(StringInfo out, Datum value, WireType *type)
{
	writer_append_char(out, DatumGetBool(value) ? 't' : 'f');
}

static void
print_int4(StringInfo out, Datum value, WireType *type)
{
	scalar_append_int(out, DatumGetInt32(value));
}

static void
print_int8(StringInfo out, Datum value, WireType *type)
{
	scalar_append_int(out, DatumGetInt64(value));
}

static void
print_uuid(StringInfo out, Datum value, WireType *type)
{
	writer_commit(out, scalar_uuid(writer_reserve(out, SCALAR_ROOM), DatumGetUUIDP(value)));
}

static void
print_numeric(StringInfo out, Datum value, WireType *type)
{
	scalar_append_numeric(out, scalar_unpack(value));
}

static void
print_jsonb(StringInfo out, Datum value, WireType *type)
{
	struct varlena *jsonb = scalar_unpack(value);

	json_write_jsonb(out, VARDATA_ANY(jsonb), VARSIZE_ANY_EXHDR(jsonb), true);
}

/* A reload can change the settings at any time, so each value checks them. */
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

static bool
client_takes_text_as_stored(void)
{
	int client = pg_get_client_encoding();

	return client == GetDatabaseEncoding() || client == PG_SQL_ASCII;
}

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

/* A type that has no binary form is sent as text even so. */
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

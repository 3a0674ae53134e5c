/*
 * json_value.c
 *		Writes a value of any type as to_jsonb() would, or as a string of its text form.
 *
 * json_value_prepare() picks a JsonValueWriter for a type, once for a plan.
 * Common types have one of their own; the rest go through their output function.
 * Unlike to_jsonb() this never runs a cast to json, which may be user's code.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/fixed_gucs.h"
#include "format/encode/json_document.h"
#include "format/encode/json_string.h"
#include "format/encode/json_value.h"
#include "format/encode/scalar.h"
#include "format/encode/type_output.h"
#include "lookup/type_components.h"
#include "lookup/type_lookup.h"

/* JsonType.details of an array. */
typedef struct ArrayDetails
{
	JsonType element;
	ArrayMetaState layout;
} ArrayDetails;

/* JsonType.details of a row type. */
typedef struct RecordDetails
{
	Oid rowtype;
	TupleDesc desc;
	JsonType fields[FLEXIBLE_ARRAY_MEMBER];
} RecordDetails;

/* Writes true or false. */
static void
write_bool(StringInfo out, Datum value, const JsonType *type)
{
	if (DatumGetBool(value))
		writer_append_literal(out, "true");
	else
		writer_append_literal(out, "false");
}

/* Writes a smallint as a number. */
static void
write_int2(StringInfo out, Datum value, const JsonType *type)
{
	scalar_append_int(out, DatumGetInt16(value));
}

/* Writes an integer as a number. */
static void
write_int4(StringInfo out, Datum value, const JsonType *type)
{
	scalar_append_int(out, DatumGetInt32(value));
}

/* Writes a bigint as a number. */
static void
write_int8(StringInfo out, Datum value, const JsonType *type)
{
	scalar_append_int(out, DatumGetInt64(value));
}

/* Writes a Boolean as a string of what boolout() gives. */
static void
write_bool_quoted(StringInfo out, Datum value, const JsonType *type)
{
	writer_append(out, DatumGetBool(value) ? "\"t\"" : "\"f\"", 3);
}

/* Writes a smallint as a string. */
static void
write_int2_quoted(StringInfo out, Datum value, const JsonType *type)
{
	json_close_quote(out, scalar_int(json_open_quote(out, SCALAR_ROOM), DatumGetInt16(value)));
}

/* Writes an integer as a string. */
static void
write_int4_quoted(StringInfo out, Datum value, const JsonType *type)
{
	json_close_quote(out, scalar_int(json_open_quote(out, SCALAR_ROOM), DatumGetInt32(value)));
}

/* Writes a bigint as a string. */
static void
write_int8_quoted(StringInfo out, Datum value, const JsonType *type)
{
	json_close_quote(out, scalar_int(json_open_quote(out, SCALAR_ROOM), DatumGetInt64(value)));
}

/*
 * Writes a zero, NaN or infinity, and returns false for anything else.  JSON
 * has no number for the last two, and jsonb has no negative zero.
 */
static bool
write_special_float(StringInfo out, double value)
{
	if (value == 0)
		writer_append_char(out, '0');
	else if (!isfinite(value))
		json_write_cstring(out, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
	else
		return false;
	return true;
}

/* Writes a real with the fewest digits that read back exactly. */
static void
write_float4(StringInfo out, Datum value, const JsonType *type)
{
	if (!write_special_float(out, DatumGetFloat4(value)))
	{
		char *cursor = writer_reserve(out, FLOAT_SHORTEST_DECIMAL_LEN);

		writer_commit(out, cursor + float_to_shortest_decimal_bufn(DatumGetFloat4(value), cursor));
	}
}

/* The same for double precision. */
static void
write_float8(StringInfo out, Datum value, const JsonType *type)
{
	if (!write_special_float(out, DatumGetFloat8(value)))
	{
		char *cursor = writer_reserve(out, DOUBLE_SHORTEST_DECIMAL_LEN);

		writer_commit(out, cursor + double_to_shortest_decimal_bufn(DatumGetFloat8(value), cursor));
	}
}

/* Writes a numeric.  NaN and the infinities are always strings. */
static inline void
write_any_numeric(StringInfo out, Datum value, bool quoted)
{
	struct varlena *numeric = scalar_unpack(value);
	NumericParts parts;
	size_t room = scalar_numeric_parts(VARDATA_ANY(numeric), VARSIZE_ANY_EXHDR(numeric), &parts);

	if (quoted || parts.special != NULL)
		json_close_quote(out, scalar_numeric(json_open_quote(out, room), &parts));
	else
		writer_commit(out, scalar_numeric(writer_reserve(out, room), &parts));
}

/* Writes a numeric as a number, if it is one. */
static void
write_numeric(StringInfo out, Datum value, const JsonType *type)
{
	write_any_numeric(out, value, false);
}

/* Writes a numeric as a string. */
static void
write_numeric_quoted(StringInfo out, Datum value, const JsonType *type)
{
	write_any_numeric(out, value, true);
}

/* Writes a value that is stored as text, as a string. */
static void
write_text(StringInfo out, Datum value, const JsonType *type)
{
	struct varlena *text = scalar_unpack(value);

	json_write_string(out, VARDATA_ANY(text), VARSIZE_ANY_EXHDR(text));
}

/* Writes a bytea as a string in the hex format. */
static void
write_bytea(StringInfo out, Datum value, const JsonType *type)
{
	struct varlena *bytes = scalar_unpack(value);
	size_t length = VARSIZE_ANY_EXHDR(bytes);
	char *cursor = json_open_quote(out, 2 * length + 3);

	*cursor++ = '\\';
	*cursor++ = '\\';
	*cursor++ = 'x';
	json_close_quote(out, cursor + hex_encode(VARDATA_ANY(bytes), length, cursor));
}

/* Writes a uuid as a string. */
static void
write_uuid(StringInfo out, Datum value, const JsonType *type)
{
	json_close_quote(out, scalar_uuid(json_open_quote(out, SCALAR_ROOM), DatumGetUUIDP(value)));
}

/*
 * Closes the string of a date or timestamp at the cursor.  If that is NULL, the
 * value was out of scalar.c's range, and the server prints it.
 */
static inline void
finish_datetime(StringInfo out, char *cursor, Datum value, Oid type)
{
	static const int utc = 0;
	char text[MAXDATELEN + 1];

	if (likely(cursor != NULL))
		json_close_quote(out, cursor);
	else
		json_write_cstring(out, JsonEncodeDateTime(text, value, type, &utc));
}

/* Writes a date in ISO 8601. */
static void
write_date(StringInfo out, Datum value, const JsonType *type)
{
	finish_datetime(out,
					scalar_date(json_open_quote(out, SCALAR_ROOM), DatumGetDateADT(value)),
					value,
					DATEOID);
}

/* Writes a time in ISO 8601. */
static void
write_time(StringInfo out, Datum value, const JsonType *type)
{
	json_close_quote(out, scalar_time(json_open_quote(out, SCALAR_ROOM), DatumGetTimeADT(value)));
}

/* Writes a timestamp in ISO 8601. */
static void
write_timestamp(StringInfo out, Datum value, const JsonType *type)
{
	finish_datetime(out,
					scalar_timestamp(json_open_quote(out, SCALAR_ROOM),
									 DatumGetTimestamp(value),
									 'T'),
					value,
					TIMESTAMPOID);
}

/* Writes a timestamptz in ISO 8601 and in UTC.  "type" may be NULL. */
void
json_write_timestamptz(StringInfo out, Datum value, const JsonType *type)
{
	static const char utc[] = {'+', '0', '0', ':', '0', '0'};
	char *cursor =
		scalar_timestamp(json_open_quote(out, SCALAR_ROOM), DatumGetTimestampTz(value), 'T');

	if (likely(cursor != NULL))
		cursor = (char *) memcpy(cursor, utc, sizeof(utc)) + sizeof(utc);
	finish_datetime(out, cursor, value, TIMESTAMPTZOID);
}

/* Writes a json value as nested JSON. */
static void
write_json(StringInfo out, Datum value, const JsonType *type)
{
	struct varlena *json = scalar_unpack(value);

	json_write_json(out, VARDATA_ANY(json), VARSIZE_ANY_EXHDR(json));
}

/* Writes a jsonb value as nested JSON. */
static void
write_jsonb(StringInfo out, Datum value, const JsonType *type)
{
	struct varlena *jsonb = scalar_unpack(value);

	json_write_jsonb(out, VARDATA_ANY(jsonb), VARSIZE_ANY_EXHDR(jsonb), false);
}

/* Writes a string of what the output function gives.  type->details is a TypeOutput. */
void
json_write_printed(StringInfo out, Datum value, const JsonType *type)
{
	char *text = type_output_text(type->details, value);

	json_write_cstring(out, text);
	pfree(text);
}

/*
 * The same for a type whose text depends on settings that only
 * fixed_gucs_push() fixes, such as search_path.  Popping those also resets the
 * variables that our caller fixed for the whole row, so we save and restore
 * them.
 */
static void
write_printed_under_all_fixed_gucs(StringInfo out, Datum value, const JsonType *type)
{
	OutputGucs saved;
	int guc_nest_level;

	fixed_gucs_assign(&saved);
	guc_nest_level = fixed_gucs_push();
	json_write_printed(out, value, type);
	fixed_gucs_pop(guc_nest_level);
	fixed_gucs_restore(&saved);
}

/* Writes an element or a field, which may be NULL. */
static inline void
write_nullable(StringInfo out, Datum value, bool isnull, const JsonType *type)
{
	if (isnull)
		writer_append_literal(out, "null");
	else
		type->write(out, value, type);
}

/* Writes one dimension of an array, and recursively those inside it. */
static void
write_dimension(StringInfo out, ArrayIterator elements, const int *sizes, int ndimensions,
				const JsonType *element)
{
	writer_append_char(out, '[');
	for (int i = 0; ndimensions > 0 && i < sizes[0]; i++)
	{
		Datum value;
		bool isnull;

		CHECK_FOR_INTERRUPTS();
		if (i > 0)
			writer_append_char(out, ',');
		if (ndimensions > 1)
			write_dimension(out, elements, sizes + 1, ndimensions - 1, element);
		else if (array_iterate(elements, &value, &isnull))
			write_nullable(out, value, isnull, element);
	}
	writer_append_char(out, ']');
}

/* Writes an array as nested JSON arrays.  Its lower bounds are lost. */
static void
write_array(StringInfo out, Datum value, const JsonType *type)
{
	ArrayDetails *details = type->details;
	ArrayType *array = DatumGetArrayTypeP(value);
	ArrayIterator elements = array_create_iterator(array, 0, &details->layout);

	check_stack_depth();
	write_dimension(out, elements, ARR_DIMS(array), ARR_NDIM(array), &details->element);
	array_free_iterator(elements);
}

/* Writes a value of a row type as an object. */
static void
write_record(StringInfo out, Datum value, const JsonType *type)
{
	const RecordDetails *details = type->details;
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	Datum *values = palloc(details->desc->natts * (sizeof(Datum) + sizeof(bool)));
	bool *nulls = (bool *) (values + details->desc->natts);
	bool first = true;

	check_stack_depth();
	heap_deform_tuple(&tuple, details->desc, values, nulls);
	writer_append_char(out, '{');
	for (int i = 0; i < details->desc->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(details->desc, i);

		if (field->attisdropped)
			continue;
		if (!first)
			writer_append_char(out, ',');
		first = false;
		json_write_cstring(out, NameStr(field->attname));
		writer_append_char(out, ':');
		write_nullable(out, values[i], nulls[i], &details->fields[i]);
	}
	writer_append_char(out, '}');
	pfree(values);
}

/* Returns the writer of a common type that needs no details, or NULL for any other type. */
JsonValueWriter
json_value_direct_writer(Oid type, bool quote_big_numbers)
{
	switch (type)
	{
		case BOOLOID:
			return write_bool;
		case INT2OID:
			return write_int2;
		case INT4OID:
			return write_int4;
		case INT8OID:
			return quote_big_numbers ? write_int8_quoted : write_int8;
		case NUMERICOID:
			return quote_big_numbers ? write_numeric_quoted : write_numeric;
		case FLOAT4OID:
			return write_float4;
		case FLOAT8OID:
			return write_float8;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return write_text;
		case BYTEAOID:
			return write_bytea;
		case UUIDOID:
			return write_uuid;
		case DATEOID:
			return write_date;
		case TIMEOID:
			return write_time;
		case TIMESTAMPOID:
			return write_timestamp;
		case TIMESTAMPTZOID:
			return json_write_timestamptz;
		case JSONOID:
			return write_json;
		case JSONBOID:
			return write_jsonb;
		default:
			return NULL;
	}
}

/* The same for the text form of a type. */
static JsonValueWriter
direct_text_writer(Oid type)
{
	switch (type)
	{
		case BOOLOID:
			return write_bool_quoted;
		case INT2OID:
			return write_int2_quoted;
		case INT4OID:
			return write_int4_quoted;
		case JSONOID:
			return write_text;
		case INT8OID:
		case NUMERICOID:
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case BYTEAOID:
		case UUIDOID:
		case DATEOID:
		case TIMEOID:
			/* For these, to_jsonb() gives the text form too. */
			return json_value_direct_writer(type, true);
		default:
			return NULL;
	}
}

/* Prepares the writer of an array, given its element type. */
static JsonType
prepare_array(Oid element, JsonValueContext *context)
{
	ArrayDetails *details = palloc0(sizeof(ArrayDetails));

	details->element = json_value_prepare(element, context);
	details->layout.element_type = element;
	get_typlenbyvalalign(element,
						 &details->layout.typlen,
						 &details->layout.typbyval,
						 &details->layout.typalign);
	return (JsonType){write_array, details};
}

/* Reads a row type's fields, and prepares a writer for each. */
static RecordDetails *
read_record(Oid rowtype, JsonValueContext *context)
{
	TupleDesc desc = type_lookup_fields(rowtype);
	RecordDetails *details =
		palloc0(offsetof(RecordDetails, fields) + desc->natts * sizeof(JsonType));

	details->rowtype = rowtype;
	details->desc = desc;
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			details->fields[i] = json_value_prepare(TupleDescAttr(desc, i)->atttypid, context);
	return details;
}

/* Prepares a row type.  Each is read only once, or nesting would multiply the memory. */
static JsonType
prepare_record(Oid rowtype, JsonValueContext *context)
{
	RecordDetails *details;
	ListCell *cell;

	foreach (cell, context->records)
		if (((RecordDetails *) lfirst(cell))->rowtype == rowtype)
			return (JsonType){write_record, lfirst(cell)};
	details = read_record(rowtype, context);
	context->records = lappend(context->records, details);
	return (JsonType){write_record, details};
}

/* Returns the writer for a type, with what it needs in the current memory context. */
JsonType
json_value_prepare(Oid type, JsonValueContext *context)
{
	JsonValueWriter direct = context->as_text
								 ? direct_text_writer(type)
								 : json_value_direct_writer(type, context->quote_big_numbers);
	JsonValueWriter own = context->own_writer ? context->own_writer(type) : NULL;
	FormData_pg_type form;

	if (own != NULL || direct != NULL)
		return (JsonType){own ? own : direct};

	CHECK_FOR_INTERRUPTS();
	check_stack_depth();
	form = type_lookup(type);
	if (form.typtype == TYPTYPE_DOMAIN)
		return json_value_prepare(form.typbasetype, context);
	if (!context->as_text && IsTrueArrayType(&form))
		return prepare_array(form.typelem, context);
	if (!context->as_text && form.typtype == TYPTYPE_COMPOSITE)
		return prepare_record(type, context);

	context->calls_server = true;
	return (JsonType){type_output_depends_on_session(type) ? write_printed_under_all_fixed_gucs
														   : json_write_printed,
					  type_output_prepare(type, false)};
}

/*
 * json_value.h
 *		Writes a value of any type as to_jsonb() would, or as a string of its text form.
 */
#ifndef FILTERDECODE_JSON_VALUE_H
#define FILTERDECODE_JSON_VALUE_H

#include "nodes/pg_list.h"

#include "format/writer.h"

typedef struct JsonType JsonType;

/* Appends a value that is not NULL. */
typedef void (*JsonValueWriter)(StringInfo out, Datum value, const JsonType *type);

/* How the values of one type are written. */
struct JsonType
{
	JsonValueWriter write;
	void *details; /* whatever "write" needs */
};

/* What the caller asks of the types that it prepares, and what it learns. */
typedef struct JsonValueContext
{
	bool as_text; /* every value is a string of its type's text form */
	bool quote_big_numbers;
	JsonValueWriter (*own_writer)(Oid type); /* optional: gives a type another writer, or NULL */
	bool calls_server; /* some writer may raise any error, and needs fixed GUCs */
	List *records; /* the row types prepared so far */
} JsonValueContext;

extern JsonValueWriter json_value_direct_writer(Oid type, bool quote_big_numbers);
extern JsonType json_value_prepare(Oid type, JsonValueContext *context);
extern void json_write_printed(StringInfo out, Datum value, const JsonType *type);
extern void json_write_timestamptz(StringInfo out, Datum value, const JsonType *type);

#endif

/*
 * json_fields.h
 *		The fields that several kinds of JSON event have.
 */
#ifndef FILTERDECODE_JSON_FIELDS_H
#define FILTERDECODE_JSON_FIELDS_H

#include "format/encode/json_value.h"
#include "format/format.h"

extern JsonValueContext json_value_style(const Options *options);
extern void json_write_opening(StringInfo out, const char *op, const char *schema,
							   const char *table, const char *view_name);
extern void json_write_label(StringInfo out, const char *name);
extern void json_write_field(StringInfo out, const char *name, const char *value);
extern bool json_try_value_field(Formatter *self, const char *name, Oid type, Datum value);

#endif

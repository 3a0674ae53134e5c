/*
 * json_schema.h
 *		The JSON events that describe tables and types.
 */
#ifndef FILTERDECODE_JSON_SCHEMA_H
#define FILTERDECODE_JSON_SCHEMA_H

#include "format/format.h"

/* Each writes an event, all but its closing. */
extern void json_write_relation(StringInfo out, const Shape *shape);
extern bool json_write_schema_change(Formatter *self, const SchemaChange *change);
extern void json_write_type(StringInfo out, const TypeDescription *type,
							const TypeDescription *old);

#endif

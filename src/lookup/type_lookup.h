/*
 * type_lookup.h
 *		Catalog look-ups about types, which record that plans depend on the answer.
 */
#ifndef FILTERDECODE_TYPE_LOOKUP_H
#define FILTERDECODE_TYPE_LOOKUP_H

#include "access/tupdesc.h"
#include "catalog/pg_type.h"

extern FormData_pg_type type_lookup(Oid type);
extern TupleDesc type_lookup_fields(Oid rowtype);
extern char *type_lookup_name(Oid type);
extern char *type_lookup_sql_name(Oid type, int32 typmod);

#endif

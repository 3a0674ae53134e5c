/*
 * type_lookup.c
 *		Catalog look-ups about types, which record that plans depend on the answer.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "lookup/invalidation.h"
#include "lookup/rel_lookup.h"
#include "lookup/type_components.h"
#include "lookup/type_lookup.h"

/* Returns the fixed-length part of a type's pg_type row. */
FormData_pg_type
type_lookup(Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	FormData_pg_type form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	form = *(Form_pg_type) GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	inval_depend_on_type(type);
	return form;
}

/* Returns a copy of a row type's TupleDesc.  The type cache would lock its relation. */
TupleDesc
type_lookup_fields(Oid rowtype)
{
	Oid relid = type_lookup(rowtype).typrelid;
	Relation relation = rel_open_unlocked(relid);
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(relation));

	RelationClose(relation);
	inval_depend_on_relation(relid);
	return desc;
}

/* Returns a type's name in pg_type, such as "_int4". */
char *
type_lookup_name(Oid type)
{
	FormData_pg_type form = type_lookup(type);

	return pstrdup(NameStr(form.typname));
}

/* Returns a type's name as format_type() gives it, such as "integer[]". */
char *
type_lookup_sql_name(Oid type, int32 typmod)
{
	/* An array is named after its element type, so depend on the components too. */
	list_free(type_components(type));
	return format_type_with_typemod(type, typmod);
}

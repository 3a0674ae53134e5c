/*
 * type_components.c
 *		The types that a type is made of.
 *
 * The type cache knows this too, but it locks a row type's table and runs the
 * constant parts of a domain's constraints.  Each look-up here records that the
 * stream depends on the types that it has read.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_range.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "lookup/invalidation.h"
#include "lookup/rel_lookup.h"
#include "lookup/type_components.h"

/* Appends the types of a composite type's fields. */
static List *
append_field_types(List *types, Oid relid)
{
	Relation relation = rel_open_unlocked(relid);
	TupleDesc desc = RelationGetDescr(relation);

	inval_depend_on_relation(relid);
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			types = list_append_unique_oid(types, TupleDescAttr(desc, i)->atttypid);
	RelationClose(relation);
	return types;
}

/* Appends the types that a type is directly made of. */
static List *
append_parts(List *types, Oid type)
{
	Oid element = get_element_type(type);

	if (OidIsValid(element))
		return list_append_unique_oid(types, element);

	switch (get_typtype(type))
	{
		case TYPTYPE_DOMAIN:
			return list_append_unique_oid(types, getBaseType(type));
		case TYPTYPE_RANGE:
			return list_append_unique_oid(types, get_range_subtype(type));
		case TYPTYPE_MULTIRANGE:
			return list_append_unique_oid(types, get_multirange_range(type));
		case TYPTYPE_COMPOSITE:
			return append_field_types(types, get_typ_typrelid(type));
		default:
			return types;
	}
}

/* Returns the OIDs of a type and of all that a value of it can contain. */
List *
type_components(Oid type)
{
	List *types = list_make1_oid(type);

	for (int i = 0; i < list_length(types); i++)
	{
		CHECK_FOR_INTERRUPTS();
		inval_depend_on_type(list_nth_oid(types, i));
		types = append_parts(types, list_nth_oid(types, i));
	}
	return types;
}

/* Is the type, or any that it is made of, the given one? */
bool
type_contains(Oid type, Oid component)
{
	return list_member_oid(type_components(type), component);
}

/* Appends a domain's own CHECK expressions. */
static List *
append_checks(List *checks, Oid domain)
{
	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key,
				Anum_pg_constraint_contypid,
				BTEqualStrategyNumber,
				F_OIDEQ,
				ObjectIdGetDatum(domain));
	scan = systable_beginscan(catalog, ConstraintTypidIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bool isnull;
		Datum stored =
			heap_getattr(tuple, Anum_pg_constraint_conbin, RelationGetDescr(catalog), &isnull);

		if (!isnull)
			checks = lappend(checks, stringToNode(TextDatumGetCString(stored)));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return checks;
}

/* Returns the CHECK expressions of a domain and of the domains beneath it. */
List *
type_domain_checks(Oid type)
{
	List *checks = NIL;

	while (get_typtype(type) == TYPTYPE_DOMAIN)
	{
		HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));

		if (!HeapTupleIsValid(tuple))
			elog(ERROR, "cache lookup failed for type %u", type);
		inval_depend_on_type(type);
		checks = append_checks(checks, type);
		type = ((Form_pg_type) GETSTRUCT(tuple))->typbasetype;
		ReleaseSysCache(tuple);
	}
	return checks;
}

/* Appends an operator family's support functions, and its operators' own. */
List *
opfamily_functions(List *functions, Oid family)
{
	CatCList *support = SearchSysCacheList1(AMPROCNUM, ObjectIdGetDatum(family));
	CatCList *operators = SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(family));

	for (int i = 0; i < support->n_members; i++)
		functions = lappend_oid(functions,
								((Form_pg_amproc) GETSTRUCT(&support->members[i]->tuple))->amproc);
	for (int i = 0; i < operators->n_members; i++)
		functions =
			lappend_oid(functions,
						get_opcode(
							((Form_pg_amop) GETSTRUCT(&operators->members[i]->tuple))->amopopr));
	ReleaseSysCacheList(operators);
	ReleaseSysCacheList(support);
	return functions;
}

/* Appends the functions of an operator class's family, unless it is built in. */
static List *
append_class_functions(List *functions, Oid opclass)
{
	if (opclass < FirstNormalObjectId)
		return functions;
	return opfamily_functions(functions, get_opclass_family(opclass));
}

/* Returns the operator class that orders a range's bounds, or InvalidOid for other types. */
static Oid
range_subtype_class(Oid range)
{
	return GetSysCacheOid1(RANGETYPE, Anum_pg_range_rngsubopc, ObjectIdGetDatum(range));
}

/* Returns the functions, other than built-in ones, that compare or hash a type and its parts. */
List *
type_comparators(Oid type)
{
	List *functions = NIL;
	ListCell *cell;

	foreach (cell, type_components(type))
	{
		Oid part = lfirst_oid(cell);

		functions = append_class_functions(functions, GetDefaultOpClass(part, BTREE_AM_OID));
		functions = append_class_functions(functions, GetDefaultOpClass(part, HASH_AM_OID));
		functions = append_class_functions(functions, range_subtype_class(part));
	}
	return functions;
}

/* Does its text depend on lc_monetary, search_path or other objects' names? */
bool
type_output_depends_on_session(Oid type)
{
	ListCell *cell;

	foreach (cell, type_components(type))
	{
		switch (lfirst_oid(cell))
		{
			case MONEYOID:
			case ACLITEMOID:
			case REGCLASSOID:
			case REGCOLLATIONOID:
			case REGCONFIGOID:
			case REGDICTIONARYOID:
			case REGNAMESPACEOID:
			case REGOPERATOROID:
			case REGOPEROID:
			case REGPROCEDUREOID:
			case REGPROCOID:
			case REGROLEOID:
			case REGTYPEOID:
				return true;
			default:
				break;
		}
	}
	return false;
}

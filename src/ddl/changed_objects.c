/*
 * changed_objects.c
 *		Dismisses the changes to types, enum labels and functions that no rule can see.
 *
 * Any other such change has all tables compared.  Migrations that give each table
 * an enum or a trigger function would then take quadratic time.
 *
 * An invalidation has only a hash value of the object's OID, so we scan the catalog
 * for it.  A collision adds an object, which errs on the safe side.
 */
#include "postgres.h"

#include "catalog/pg_enum.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/catcache.h"
#include "utils/syscache.h"

#include "base/sorted_oids.h"
#include "ddl/changed_objects.h"
#include "lookup/catalog_scan.h"

/* Copies of the rows that have those hash values, in a catalog whose first column is the OID. */
static List *
find_rows(Oid catalog, int cache, List *hashes, Snapshot snapshot)
{
	List *rows = NIL;
	CatalogScan scan;
	HeapTuple tuple;

	if (hashes == NIL)
		return NIL;
	hashes = sorted_oids(list_copy(hashes));
	catalog_scan_begin(&scan, catalog, InvalidOid, 0, InvalidOid, snapshot);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		Oid oid = *(Oid *) GETSTRUCT(tuple);

		CHECK_FOR_INTERRUPTS();
		if (sorted_oids_contain(hashes, GetSysCacheHashValue1(cache, ObjectIdGetDatum(oid))))
			rows = lappend(rows, heap_copytuple(tuple));
	}
	catalog_scan_end(&scan);
	return rows;
}

/* Is any of the types not new?  What has come to use a new one has changed by itself. */
bool
changed_types_matter(List *hashes, Snapshot before)
{
	return find_rows(TypeRelationId, TYPEOID, hashes, before) != NIL;
}

/* Is there such a type under a snapshot? */
static bool
type_exists(Oid type, Snapshot snapshot)
{
	CatalogScan scan;
	bool exists;

	catalog_scan_begin(&scan, TypeRelationId, TypeOidIndexId, Anum_pg_type_oid, type, snapshot);
	exists = HeapTupleIsValid(catalog_scan_next(&scan));
	catalog_scan_end(&scan);
	return exists;
}

/* Does any of the labels belong to an enum that is not new? */
bool
changed_labels_matter(List *hashes, Snapshot before)
{
	ListCell *cell;

	foreach (cell, find_rows(EnumRelationId, ENUMOID, hashes, NULL))
		if (type_exists(((Form_pg_enum) GETSTRUCT((HeapTuple) lfirst(cell)))->enumtypid, before))
			return true;
	return find_rows(EnumRelationId, ENUMOID, hashes, before) != NIL;
}

/* Is a function in a language that a rule may call?  See function_safety.c. */
static bool
may_be_called(HeapTuple function)
{
	Oid language = ((Form_pg_proc) GETSTRUCT(function))->prolang;

	return language == INTERNALlanguageId || language == ClanguageId || language == SQLlanguageId;
}

/* Is that so of any function of its name, whose place it could take in a rule's text? */
static bool
namesake_may_be_called(HeapTuple function)
{
	Name name = &((Form_pg_proc) GETSTRUCT(function))->proname;
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, NameGetDatum(name));
	bool found = false;

	for (int i = 0; i < namesakes->n_members && !found; i++)
		found = may_be_called(&namesakes->members[i]->tuple);
	ReleaseSysCacheList(namesakes);
	return found;
}

/* Can a rule that works call any of the functions, or a namesake, on either side? */
bool
changed_functions_matter(List *hashes, Snapshot before)
{
	List *functions = list_concat(find_rows(ProcedureRelationId, PROCOID, hashes, before),
								  find_rows(ProcedureRelationId, PROCOID, hashes, NULL));
	ListCell *cell;

	foreach (cell, functions)
		if (may_be_called(lfirst(cell)) || namesake_may_be_called(lfirst(cell)))
			return true;
	return false;
}

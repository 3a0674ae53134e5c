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
#include "utils/builtins.h"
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

/* Might an SQL text, which may be NULL, have a name in it?  A quote in one would be doubled. */
static bool
text_may_name(const char *text, const char *name)
{
	size_t length = strlen(name);

	if (text != NULL && strchr(name, '"') != NULL)
		return true;
	for (; text != NULL && *text != '\0'; text++)
		if (pg_strncasecmp(text, name, length) == 0)
			return true;
	return false;
}

/* Likewise for all the texts of a set's options. */
static bool
rules_may_name(const RuleSet *rules, const char *name)
{
	const Options *options = rules->parse_env->options;
	ListCell *cell;

	foreach (cell, options->query)
		if (text_may_name(lfirst(cell), name))
			return true;
	return text_may_name(options->row_filter, name) || text_may_name(options->masks, name) ||
		   (rules->feed.narrowing != NULL && rules_may_name(rules->feed.narrowing, name));
}

/* The bodies of users' SQL functions that are stored as text, and so depend on no type. */
static List *
sql_function_texts(void)
{
	List *texts = NIL;
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan, ProcedureRelationId, InvalidOid, 0, InvalidOid, NULL);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(tuple);
		bool isnull;

		if (function->oid >= FirstNormalObjectId && function->prolang == SQLlanguageId)
			texts = lappend(texts,
							TextDatumGetCString(
								SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull)));
	}
	catalog_scan_end(&scan);
	return texts;
}

/*
 * Is any of the types not new, or one that a rule has been waiting for?  A table or
 * view that has come to use a new one has changed by itself.
 */
bool
changed_types_matter(List *hashes, Snapshot before, const RuleSet *rules)
{
	List *types;
	List *bodies;
	ListCell *cell;
	ListCell *body;

	if (find_rows(TypeRelationId, TYPEOID, hashes, before) != NIL)
		return true;
	types = find_rows(TypeRelationId, TYPEOID, hashes, NULL);
	bodies = types != NIL ? sql_function_texts() : NIL;
	foreach (cell, types)
	{
		const char *name = NameStr(((Form_pg_type) GETSTRUCT((HeapTuple) lfirst(cell)))->typname);

		CHECK_FOR_INTERRUPTS();
		if (rules_may_name(rules, name))
			return true;
		foreach (body, bodies)
			if (text_may_name(lfirst(body), name))
				return true;
	}
	return false;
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

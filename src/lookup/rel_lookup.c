/*
 * rel_lookup.c
 *		Catalog look-ups about relations, none of which locks one.
 *
 * A decoder that waited for a user table would stall behind ALTER TABLE, and
 * deadlock undetected if its consumer is a synchronous standby.  A historic
 * snapshot needs no lock.  Under a current one a relation can vanish at any
 * moment, which must be no worse than an error.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "lookup/rel_lookup.h"

static bool
is_user_table(Form_pg_class form)
{
	return (form->relkind == RELKIND_RELATION || form->relkind == RELKIND_PARTITIONED_TABLE) &&
		   form->relpersistence != RELPERSISTENCE_TEMP && form->oid >= FirstNormalObjectId &&
		   !OidIsValid(form->relrewrite);
}

static bool
is_publishable(Form_pg_class form)
{
	return is_user_table(form) && form->relpersistence == RELPERSISTENCE_PERMANENT;
}

static bool
is_user_view(Form_pg_class form)
{
	return form->relkind == RELKIND_VIEW && form->relpersistence == RELPERSISTENCE_PERMANENT &&
		   form->oid >= FirstNormalObjectId;
}

static RelationName *
describe(Form_pg_class form)
{
	const char *schema = get_namespace_name(form->relnamespace);
	RelationName *relation;

	if (schema == NULL)
		return NULL;
	relation = palloc(sizeof(RelationName));
	relation->relid = form->oid;
	relation->namespace = form->relnamespace;
	relation->kind = form->relkind;
	relation->is_partition = form->relispartition;
	relation->publishable = is_publishable(form);
	relation->unlogged = is_user_table(form) && !relation->publishable;
	relation->schema = schema;
	relation->name = pstrdup(NameStr(form->relname));
	return relation;
}

/* Returns NULL if there is no such relation. */
RelationName *
rel_lookup(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	RelationName *relation;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	relation = describe((Form_pg_class) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);
	return relation;
}

/* Not through the syscache, which remembers each dropped relation for ever. */
bool
rel_exists(Oid relid)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	bool exists;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, NULL, 1, &key);
	exists = HeapTupleIsValid(systable_getnext(scan));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return exists;
}

static void
report_dropped(Oid relid)
{
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("relation with OID %u was dropped concurrently", relid),
			errhint("Try again."));
}

RelationName *
rel_require(Oid relid)
{
	RelationName *relation = rel_lookup(relid);

	if (relation == NULL)
		report_dropped(relid);
	return relation;
}

/* Close the result with RelationClose(). */
Relation
rel_open_unlocked(Oid relid)
{
	Relation relation = RelationIdGetRelation(relid);

	if (!RelationIsValid(relation))
		report_dropped(relid);
	return relation;
}

/* Without a schema, looks in pg_catalog and then in public. */
RelationName *
rel_lookup_by_name(const char *schema, const char *name)
{
	Oid relid = schema ? InvalidOid : get_relname_relid(name, PG_CATALOG_NAMESPACE);

	if (!OidIsValid(relid))
		relid = get_relname_relid(name,
								  GetSysCacheOid1(NAMESPACENAME,
												  Anum_pg_namespace_oid,
												  CStringGetDatum(schema ? schema : "public")));
	return OidIsValid(relid) ? rel_lookup(relid) : NULL;
}

static int
compare_names(const ListCell *left, const ListCell *right)
{
	const RelationName *a = lfirst(left);
	const RelationName *b = lfirst(right);
	int order = strcmp(a->schema, b->schema);

	return order != 0 ? order : strcmp(a->name, b->name);
}

static List *
scan_relations(bool (*wanted)(Form_pg_class))
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *found = NIL;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);
		RelationName *relation = wanted(form) ? describe(form) : NULL;

		if (relation != NULL)
			found = lappend(found, relation);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_sort(found, compare_names);
	return found;
}

/* RelationNames of the publishable tables, in order of name. */
List *
rel_list_tables(void)
{
	return scan_relations(is_publishable);
}

/* The same and the unlogged tables, which can become publishable. */
List *
rel_list_tables_with_unlogged(void)
{
	return scan_relations(is_user_table);
}

List *
rel_list_views(void)
{
	return scan_relations(is_user_view);
}

static List *
append_parents(List *relids, Relation catalog, Oid child)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key,
				Anum_pg_inherits_inhrelid,
				BTEqualStrategyNumber,
				F_OIDEQ,
				ObjectIdGetDatum(child));
	scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_inherits link = (Form_pg_inherits) GETSTRUCT(tuple);

		if (!link->inhdetachpending)
			relids = list_append_unique_oid(relids, link->inhparent);
	}
	systable_endscan(scan);
	return relids;
}

/* OIDs of a table's partition or inheritance ancestors, the nearest first. */
List *
rel_ancestors(Oid relid)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	List *ancestors = append_parents(NIL, catalog, relid);

	for (int i = 0; i < list_length(ancestors); i++)
	{
		CHECK_FOR_INTERRUPTS();
		ancestors = append_parents(ancestors, catalog, list_nth_oid(ancestors, i));
	}
	table_close(catalog, AccessShareLock);
	return ancestors;
}

/* The name as messages give it, between quotes of their own. */
char *
rel_label(const RelationName *relation)
{
	return psprintf("%s.%s", relation->schema, relation->name);
}

/* The name as SQL needs it. */
char *
rel_quoted_name(const RelationName *relation)
{
	return quote_qualified_identifier(relation->schema, relation->name);
}

void
rel_require_publishable(const RelationName *relation)
{
	if (!relation->publishable)
		ereport(
			ERROR,
			errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot stream relation \"%s\"", rel_label(relation)),
			errdetail("Only permanent user tables have their rows in the WAL."),
			relation->kind == RELKIND_VIEW
				? errhint(
					  "Name the view's table instead, or give a view on a table in option \"views\".")
				: errhint(
					  "Name an ordinary or partitioned table that is neither unlogged nor temporary."));
}

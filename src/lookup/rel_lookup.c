/*
 * rel_lookup.c
 *		Catalog look-ups about relations, none of which locks one.
 *
 * A decoder that waited for a user table would stall behind ALTER TABLE, and
 * deadlock undetected if its consumer is a synchronous standby.  A historic
 * snapshot needs no lock, and neither does catalog_snapshot_run().  Under a
 * current snapshot a relation can vanish at any moment, which must be no worse
 * than an error.
 *
 * Unless it says otherwise, whatever looks up or opens one relation records a
 * dependency on it.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/sorted_oids.h"
#include "lookup/catalog_scan.h"
#include "lookup/invalidation.h"
#include "lookup/rel_lookup.h"

/* Is it an ordinary or partitioned table of a user, and not temporary? */
static bool
is_user_table(Form_pg_class form)
{
	return (form->relkind == RELKIND_RELATION || form->relkind == RELKIND_PARTITIONED_TABLE) &&
		   form->relpersistence != RELPERSISTENCE_TEMP && form->oid >= FirstNormalObjectId &&
		   !OidIsValid(form->relrewrite);
}

/* Is it such a table, and logged too? */
static bool
is_publishable(Form_pg_class form)
{
	return is_user_table(form) && form->relpersistence == RELPERSISTENCE_PERMANENT;
}

/* Is it a user's view, and not temporary? */
static bool
is_user_view(Form_pg_class form)
{
	return form->relkind == RELKIND_VIEW && form->relpersistence == RELPERSISTENCE_PERMANENT &&
		   form->oid >= FirstNormalObjectId;
}

/* A schema's name as a snapshot sees it, or NULL. */
static const char *
read_schema_name(Oid namespace, Snapshot snapshot)
{
	const char *name = NULL;
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan,
					   NamespaceRelationId,
					   NamespaceOidIndexId,
					   Anum_pg_namespace_oid,
					   namespace,
					   snapshot);
	if (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
		name = pstrdup(NameStr(((Form_pg_namespace) GETSTRUCT(tuple))->nspname));
	catalog_scan_end(&scan);
	return name;
}

/* Makes a RelationName of a row of pg_class, or returns NULL if its schema is gone. */
static RelationName *
describe(Form_pg_class form, Snapshot snapshot)
{
	const char *schema = snapshot ? read_schema_name(form->relnamespace, snapshot)
								  : get_namespace_name(form->relnamespace);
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
	relation->is_view = is_user_view(form);
	relation->schema = schema;
	relation->name = pstrdup(NameStr(form->relname));
	return relation;
}

/*
 * Reads the fixed part of a relation's row in pg_class, as the snapshot sees it,
 * or if that is NULL the catalog snapshot.  Returns false if there is none.  The
 * syscache will not do, as it remembers each dropped relation for ever.
 */
bool
rel_read_class(Oid relid, Snapshot snapshot, Form_pg_class form)
{
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan,
					   RelationRelationId,
					   ClassOidIndexId,
					   Anum_pg_class_oid,
					   relid,
					   snapshot);
	tuple = catalog_scan_next(&scan);
	if (HeapTupleIsValid(tuple))
		memcpy(form, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
	catalog_scan_end(&scan);
	return HeapTupleIsValid(tuple);
}

/* Like rel_lookup_untracked(), as a snapshot sees the relation.  This bypasses all caches. */
RelationName *
rel_lookup_as_of(Oid relid, Snapshot snapshot)
{
	FormData_pg_class form;

	return rel_read_class(relid, snapshot, &form) ? describe(&form, snapshot) : NULL;
}

/* Like rel_lookup(), for a caller that keeps track of the relation's changes by itself. */
RelationName *
rel_lookup_untracked(Oid relid)
{
	return rel_lookup_as_of(relid, NULL);
}

/* Returns NULL if there is no such relation. */
RelationName *
rel_lookup(Oid relid)
{
	RelationName *relation = rel_lookup_untracked(relid);

	if (relation != NULL)
		inval_depend_on_relation(relid);
	return relation;
}

/* Do the two have the same qualified name? */
bool
rel_names_equal(const RelationName *a, const RelationName *b)
{
	return strcmp(a->name, b->name) == 0 && strcmp(a->schema, b->schema) == 0;
}

/* A copy in the current memory context. */
RelationName *
rel_name_copy(const RelationName *relation)
{
	RelationName *copy = palloc(sizeof(RelationName));

	*copy = *relation;
	copy->schema = pstrdup(relation->schema);
	copy->name = pstrdup(relation->name);
	return copy;
}

/* Is there such a relation?  This records no dependency. */
bool
rel_exists(Oid relid)
{
	FormData_pg_class form;

	return rel_read_class(relid, NULL, &form);
}

/* Raises the error for a relation that has vanished. */
static void
report_dropped(Oid relid)
{
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("relation with OID %u was dropped concurrently", relid),
			errhint("Try again."));
}

/* Raises an error unless there is such a relation.  This leaves nothing in the syscaches. */
void
rel_require_exists(Oid relid)
{
	if (!rel_exists(relid))
		report_dropped(relid);
}

/* Like rel_lookup(), but raises an error if there is no such relation. */
RelationName *
rel_require(Oid relid)
{
	RelationName *relation = rel_lookup(relid);

	if (relation == NULL)
		report_dropped(relid);
	return relation;
}

/* Like rel_open_unlocked(), for a caller that keeps track of the relation's changes by itself. */
Relation
rel_open_untracked(Oid relid)
{
	Relation relation = RelationIdGetRelation(relid);

	if (!RelationIsValid(relation))
		report_dropped(relid);
	return relation;
}

/* Opens a relation without locking it.  Close it with RelationClose(). */
Relation
rel_open_unlocked(Oid relid)
{
	inval_depend_on_relation(relid);
	return rel_open_untracked(relid);
}

/* The OID of the relation that has a name, or InvalidOid.  This records no dependency. */
Oid
rel_oid_by_name(const char *schema, const char *name)
{
	return get_relname_relid(name,
							 GetSysCacheOid1(NAMESPACENAME,
											 Anum_pg_namespace_oid,
											 CStringGetDatum(schema)));
}

/* Returns NULL if no relation has the name.  Without a schema, tries pg_catalog and public. */
RelationName *
rel_lookup_by_name(const char *schema, const char *name)
{
	Oid relid = schema ? InvalidOid : get_relname_relid(name, PG_CATALOG_NAMESPACE);

	if (!OidIsValid(relid))
		relid = rel_oid_by_name(schema ? schema : "public", name);
	return OidIsValid(relid) ? rel_lookup(relid) : NULL;
}

/* Orders RelationNames by schema and name, for list_sort(). */
static int
compare_names(const ListCell *left, const ListCell *right)
{
	const RelationName *a = lfirst(left);
	const RelationName *b = lfirst(right);
	int order = strcmp(a->schema, b->schema);

	return order != 0 ? order : strcmp(a->name, b->name);
}

/* RelationNames of all the wanted relations, in order of name. */
static List *
scan_relations(bool (*wanted)(Form_pg_class))
{
	List *found = NIL;
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan, RelationRelationId, InvalidOid, 0, InvalidOid, NULL);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);
		RelationName *relation = wanted(form) ? describe(form, NULL) : NULL;

		if (relation != NULL)
			found = lappend(found, relation);
	}
	catalog_scan_end(&scan);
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

/* RelationNames of the users' views, in order of name. */
List *
rel_list_views(void)
{
	return scan_relations(is_user_view);
}

/*
 * Follows pg_inherits one step up or down from a table, and returns the OIDs.  A
 * partition that is being detached no longer counts.
 */
static List *
linked_tables(Oid relid, bool upwards, Snapshot snapshot)
{
	List *relids = NIL;
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan,
					   InheritsRelationId,
					   upwards ? InheritsRelidSeqnoIndexId : InheritsParentIndexId,
					   upwards ? Anum_pg_inherits_inhrelid : Anum_pg_inherits_inhparent,
					   relid,
					   snapshot);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		Form_pg_inherits link = (Form_pg_inherits) GETSTRUCT(tuple);

		if (!link->inhdetachpending)
			relids = lappend_oid(relids, upwards ? link->inhparent : link->inhrelid);
	}
	catalog_scan_end(&scan);
	return relids;
}

/* OIDs of a table's parents, as the snapshot sees them, or if NULL the catalog snapshot. */
List *
rel_parents(Oid relid, Snapshot snapshot)
{
	return linked_tables(relid, true, snapshot);
}

/* OIDs of a table's children, likewise. */
List *
rel_children(Oid relid, Snapshot snapshot)
{
	return linked_tables(relid, false, snapshot);
}

/* OIDs of a table's partition or inheritance ancestors, the nearest first, likewise. */
List *
rel_ancestors_as_of(Oid relid, Snapshot snapshot)
{
	List *ancestors = rel_parents(relid, snapshot);

	for (int i = 0; i < list_length(ancestors); i++)
	{
		CHECK_FOR_INTERRUPTS();
		ancestors =
			list_concat_unique_oid(ancestors, rel_parents(list_nth_oid(ancestors, i), snapshot));
	}
	return ancestors;
}

/* The same, as the catalog snapshot sees them. */
List *
rel_ancestors(Oid relid)
{
	return rel_ancestors_as_of(relid, NULL);
}

/* The sorted OIDs of some tables and of all their descendants. */
List *
rel_with_descendants(List *relids)
{
	List *all = NIL;

	/* By level, so that a table with several parents is not followed once for each. */
	for (List *level = list_copy(relids); level != NIL;)
	{
		List *next = NIL;
		ListCell *cell;

		level = sorted_oids(level);
		foreach (cell, level)
		{
			CHECK_FOR_INTERRUPTS();
			next = list_concat(next, rel_children(lfirst_oid(cell), NULL));
		}
		all = list_concat(all, level);
		level = next;
	}
	return sorted_oids(all);
}

/* RelationNames of those of the OIDs that exist, in order of name. */
List *
rel_lookup_all(List *relids)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, relids)
	{
		RelationName *relation = rel_lookup(lfirst_oid(cell));

		CHECK_FOR_INTERRUPTS();
		if (relation != NULL)
			found = lappend(found, relation);
	}
	list_sort(found, compare_names);
	return found;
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

/* Raises an error unless the relation's rows are in the WAL. */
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

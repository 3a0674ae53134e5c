/*
 * ddl_scope.c
 *		Decides which tables and rules some DDL may have changed.
 *
 * This errs towards too many, which costs only time: whether a copy has changed
 * is decided by comparing its descriptions.  An invalidation of anything but a
 * relation does not say which object it is for, so most of those take in all tables.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/syscache.h"

#include "base/hash_table.h"
#include "base/sorted_oids.h"
#include "ddl/changed_objects.h"
#include "ddl/ddl_scope.h"
#include "ddl/time_travel.h"
#include "feeds/feed_store.h"
#include "lookup/catalog_scan.h"
#include "rules/rule_link.h"

/* The state of ddl_scope_of_notes(). */
typedef struct ScopeBuilder
{
	const PlanEnv *env;
	DdlTxn *txn;
	DdlScope *scope;
	List *histories; /* in order of OID */
	List *parents; /* sorted OIDs of their parents */
	List *subtrees; /* OIDs of tables whose descendants are in the scope */
	bool all_tables;
} ScopeBuilder;

/* A relation's history, or NULL if the commands did not touch it. */
const RelationHistory *
ddl_scope_history(const DdlScope *scope, Oid relid)
{
	return scope->histories ? hash_search(scope->histories, &relid, HASH_FIND, NULL) : NULL;
}

/* Do the commands change the relation itself, and so have it locked? */
bool
ddl_scope_changes(const DdlScope *scope, Oid relid)
{
	const RelationHistory *history = ddl_scope_history(scope, relid);

	return history != NULL && history->changed;
}

/* Is the table compared under all its rules? */
bool
ddl_scope_has_table(const DdlScope *scope, Oid relid)
{
	return sorted_oids_contain(scope->tables, relid);
}

/* The array type of a relation's row type. */
static Oid
array_of_rowtype(const RelationHistory *history)
{
	SnapshotData snapshot = time_travel_at_command(history->seen_at);
	Oid array = InvalidOid;
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan,
					   TypeRelationId,
					   TypeOidIndexId,
					   Anum_pg_type_oid,
					   history->rowtype,
					   &snapshot);
	if (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
		array = ((Form_pg_type) GETSTRUCT(tuple))->typarray;
	catalog_scan_end(&scan);
	return array;
}

/* Has a type changed that is not new, and did not just follow its relation? */
static bool
has_changed_types(const ScopeBuilder *builder)
{
	List *explained = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach (cell, builder->txn->notes.types != NIL ? builder->histories : NIL)
	{
		const RelationHistory *history = lfirst(cell);
		Oid types[] = {history->rowtype,
					   OidIsValid(history->rowtype) ? array_of_rowtype(history) : InvalidOid};

		for (size_t i = 0; i < lengthof(types); i++)
			explained =
				lappend_oid(explained, GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(types[i])));
	}
	explained = sorted_oids(explained);
	foreach (cell, builder->txn->notes.types)
		if (!sorted_oids_contain(explained, lfirst_oid(cell)))
			others = lappend_oid(others, lfirst_oid(cell));
	return changed_types_matter(others, &builder->scope->before, builder->env->rules);
}

/* Is a type part of a column or of another type? */
static bool
type_is_used(Oid type)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0],
				Anum_pg_depend_refclassid,
				BTEqualStrategyNumber,
				F_OIDEQ,
				ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1],
				Anum_pg_depend_refobjid,
				BTEqualStrategyNumber,
				F_OIDEQ,
				ObjectIdGetDatum(type));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)) &&
		   ((Form_pg_depend) GETSTRUCT(tuple))->deptype != DEPENDENCY_NORMAL)
		CHECK_FOR_INTERRUPTS();
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return HeapTupleIsValid(tuple);
}

/* Does a row of pg_namespace let the reader use its schema?  If not, the search path skips it. */
static bool
grants_usage(HeapTuple schema)
{
	Oid owner = ((Form_pg_namespace) GETSTRUCT(schema))->nspowner;
	bool isnull;
	Datum stored = SysCacheGetAttr(NAMESPACEOID, schema, Anum_pg_namespace_nspacl, &isnull);
	const Acl *acl = isnull ? acldefault(OBJECT_SCHEMA, owner) : DatumGetAclP(stored);

	return aclmask(acl, GetUserId(), owner, ACL_USAGE, ACLMASK_ANY) != 0;
}

/* Can rules tell two versions of a schema's row apart? */
static bool
schemas_differ(const RuleSet *rules, HeapTuple before, HeapTuple after)
{
	if (ItemPointerEquals(&before->t_self, &after->t_self))
		return false;
	return strcmp(NameStr(((Form_pg_namespace) GETSTRUCT(before))->nspname),
				  NameStr(((Form_pg_namespace) GETSTRUCT(after))->nspname)) != 0 ||
		   (ruleset_has_expressions(rules) && grants_usage(before) != grants_usage(after));
}

/* Has a schema changed in that way?  To create or drop one changes no table by itself. */
static bool
has_changed_schema(const ScopeBuilder *builder)
{
	bool changed = false;
	CatalogScan scan;
	HeapTuple before;

	catalog_scan_begin(&scan,
					   NamespaceRelationId,
					   InvalidOid,
					   0,
					   InvalidOid,
					   &builder->scope->before);
	while (!changed && HeapTupleIsValid(before = catalog_scan_next(&scan)))
	{
		Oid schema = ((Form_pg_namespace) GETSTRUCT(before))->oid;
		HeapTuple after = SearchSysCache1(NAMESPACEOID, ObjectIdGetDatum(schema));

		if (!HeapTupleIsValid(after))
			continue;
		changed = schemas_differ(builder->env->rules, before, after);
		ReleaseSysCache(after);
	}
	catalog_scan_end(&scan);
	return changed;
}

/* Has anything other than a relation changed that can concern any table's rules? */
static bool
concerns_all_tables(const ScopeBuilder *builder)
{
	const RuleSet *rules = builder->env->rules;
	const DdlNotes *notes = &builder->txn->notes;
	int changed = notes->changed;

	/* Even a publication's filter or a virtual column can use a user's dictionary. */
	if (changed & CHANGED_TEXT_SEARCH)
		return true;
	if (changed_labels_matter(notes->labels, &builder->scope->before))
		return true;
	if ((changed & CHANGED_FEEDS) &&
		!feed_stamps_equal(feed_store_stamp(rules->feed.name, &builder->scope->before),
						   feed_store_stamp(rules->feed.name, &builder->scope->after)))
		return true;
	if (ruleset_has_publications(rules) &&
		((changed & CHANGED_PUBLICATIONS) ||
		 ((changed & CHANGED_PUBLISHED_TABLES) && (changed & CHANGED_ALL_RELATIONS))))
		return true;
	if (ruleset_has_expressions(rules) &&
		((changed & CHANGED_OPERATORS) ||
		 changed_functions_matter(notes->functions, &builder->scope->before)))
		return true;
	if ((ruleset_has_expressions(rules) || builder->env->options->include_schema) &&
		has_changed_types(builder))
		return true;
	return (changed & CHANGED_SCHEMAS) && has_changed_schema(builder);
}

/* Reads the history of each noted relation. */
static void
read_histories(ScopeBuilder *builder)
{
	DdlScope *scope = builder->scope;
	HTAB *noted = builder->txn->notes.relations;
	List *relids = NIL;
	HASH_SEQ_STATUS scan;
	const NotedRelation *relation;
	ListCell *cell;

	if (noted == NULL)
		return;
	hash_seq_init(&scan, noted);
	while ((relation = hash_seq_search(&scan)) != NULL)
		if (relation->relid >= FirstNormalObjectId)
			relids = lappend_oid(relids, relation->relid);

	scope->histories = hash_table_create("filterdecode histories", Oid, RelationHistory);
	foreach (cell, sorted_oids(relids))
	{
		Oid relid = lfirst_oid(cell);
		RelationHistory *history = hash_search(scope->histories, &relid, HASH_ENTER, NULL);

		CHECK_FOR_INTERRUPTS();
		if (!relation_history_read(history,
								   hash_search(noted, &relid, HASH_FIND, NULL),
								   scope->before.curcid,
								   scope->after.curcid))
			continue;
		builder->histories = lappend(builder->histories, history);
		builder->parents = list_concat(builder->parents, history->parents);
	}
	builder->parents = sorted_oids(builder->parents);
}

/* Adds a table that the server has not invalidated, with its descendants. */
static void
add_uninvalidated(ScopeBuilder *builder, Oid relid)
{
	builder->scope->uninvalidated = lappend_oid(builder->scope->uninvalidated, relid);
	builder->subtrees = lappend_oid(builder->subtrees, relid);
}

/*
 * Adds the children that a table has gained or lost.  The server invalidates only
 * the parent for DETACH CONCURRENTLY, and for INHERIT if that has no columns.
 */
static void
add_silent_children(ScopeBuilder *builder, const RelationHistory *history)
{
	List *sides[2];
	ListCell *cell;

	if (history->kind == RELKIND_PARTITIONED_TABLE
			? sorted_oids_contain(builder->parents, history->relid)
			: history->has_columns)
		return;

	sides[0] = sorted_oids(rel_children(history->relid, &builder->scope->before));
	sides[1] = sorted_oids(rel_children(history->relid, &builder->scope->after));
	for (int side = 0; side < 2; side++)
		foreach (cell, sides[side])
			if (!sorted_oids_contain(sides[1 - side], lfirst_oid(cell)))
			{
				add_uninvalidated(builder, lfirst_oid(cell));
				builder->scope->tables = lappend_oid(builder->scope->tables, history->relid);
			}
}

/* Tells a table that it has the file which ALTER TABLE filled through a transient heap. */
static void
add_transient_heap(ScopeBuilder *builder, const RelationHistory *heap)
{
	RelationHistory *table =
		hash_search(builder->scope->histories, &heap->rewritten_table, HASH_FIND, NULL);

	if (table != NULL && table->file == heap->first_file && !heap->existed && !heap->is_raw_copy)
		table->filled_from = heap->relid;
}

/* Adds a relation that has changed or has a new name, and the table that it takes that from. */
static void
add_changed(ScopeBuilder *builder, const RelationHistory *history)
{
	RelationName *relation = history->exists ? rel_lookup_untracked(history->relid) : NULL;
	ListCell *cell;

	foreach (cell, relation ? ruleset_displaced_by(builder->env->rules, relation) : NIL)
	{
		add_uninvalidated(builder, lfirst_oid(cell));
		builder->scope->displaced = lappend_oid(builder->scope->displaced, lfirst_oid(cell));
	}

	/* DETACH CONCURRENTLY leaves a partition without a parent, and does not block its writers. */
	if (relation != NULL && relation->is_partition && rel_parents(history->relid, NULL) == NIL)
		builder->scope->reaches_unlocked = true;

	/* A cast in a rule's text leaves no trace in pg_depend. */
	if (history->existed && ((history->kind == RELKIND_COMPOSITE_TYPE &&
							  ruleset_has_expressions(builder->env->rules)) ||
							 (history->exists && (type_is_used(history->rowtype) ||
												  type_is_used(array_of_rowtype(history))))))
		builder->all_tables = true;
}

/* Adds the tables that once had a name which a relation takes or frees, as masks follow those. */
static void
add_former_namesakes(ScopeBuilder *builder, Oid relid)
{
	NameHistory *names = builder->env->rules->masks->history;
	const RelationName *before = rel_lookup_as_of(relid, &builder->scope->before);
	const RelationName *after = rel_lookup_untracked(relid);
	ListCell *cell;

	if (before != NULL && after != NULL && rel_names_equal(before, after))
		return;
	foreach (cell,
			 list_concat(name_history_renamed_tables(names, before),
						 name_history_renamed_tables(names, after)))
		if (lfirst_oid(cell) != relid)
			add_uninvalidated(builder, lfirst_oid(cell));
}

/* Adds what one relation's history calls for. */
static void
add_relation(ScopeBuilder *builder, const RelationHistory *history)
{
	DdlScope *scope = builder->scope;
	bool is_table = history->kind == RELKIND_RELATION ||
					history->kind == RELKIND_PARTITIONED_TABLE ||
					history->kind == RELKIND_FOREIGN_TABLE;

	scope->has_real_ddl |= !history->is_temporary && OidIsValid(history->rowtype);
	if (OidIsValid(history->rewritten_table))
		add_transient_heap(builder, history);
	if (builder->env->rules->masks && !history->is_temporary)
		add_former_namesakes(builder, history->relid);

	/* When its last partition makes a unique index valid, the table is not invalidated. */
	if (history->kind == RELKIND_PARTITIONED_INDEX && ruleset_has_links(builder->env->rules))
		builder->all_tables = true;
	if (OidIsValid(history->rewritten_table) || (!history->existed && !history->exists))
		return;
	if (history->is_temporary || !OidIsValid(history->rowtype))
		return;

	if (history->changed)
		add_changed(builder, history);

	/* Any table can be on the paths of others. */
	if (ruleset_has_links(builder->env->rules) &&
		(history->changed || history->constraints_changed || history->kind == RELKIND_VIEW ||
		 (builder->txn->notes.changed & CHANGED_CONSTRAINTS)))
		builder->all_tables = true;
	if (history->kind == RELKIND_VIEW && builder->env->rules->views)
		scope->views = lappend_oid(scope->views, history->relid);
	if (!is_table && history->changed)
		scope->others = lappend_oid(scope->others, history->relid);
	if (is_table && (history->changed || scope->publications))
		builder->subtrees = lappend_oid(builder->subtrees, history->relid);
	if (is_table && history->existed && history->exists)
		add_silent_children(builder, history);
}

/* Adds the ancestors of the scope's tables, since events may carry their names. */
static void
add_ancestors(DdlScope *scope)
{
	List *parents = NIL;
	ListCell *cell;

	foreach (cell, scope->tables)
	{
		const RelationHistory *history = ddl_scope_history(scope, lfirst_oid(cell));

		CHECK_FOR_INTERRUPTS();
		parents =
			list_concat(parents, history ? history->parents : rel_parents(lfirst_oid(cell), NULL));
	}
	foreach (cell, sorted_oids(parents))
		scope->tables = list_concat(lappend_oid(scope->tables, lfirst_oid(cell)),
									rel_ancestors(lfirst_oid(cell)));
	scope->tables = sorted_oids(scope->tables);
}

/* OIDs of the database's tables, logged or not. */
static List *
all_table_oids(void)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, rel_list_tables_with_unlogged())
		relids = lappend_oid(relids, ((RelationName *) lfirst(cell))->relid);
	return relids;
}

/* Completes the list of tables. */
static void
collect_tables(ScopeBuilder *builder)
{
	DdlScope *scope = builder->scope;
	List *subtrees = rel_with_descendants(builder->subtrees);
	ListCell *cell;

	foreach (cell, subtrees)
		scope->reaches_unlocked |= !ddl_scope_changes(scope, lfirst_oid(cell));
	scope->tables = list_concat(scope->tables, subtrees);
	foreach (cell, builder->txn->notes.rewritten)
		scope->tables = lappend_oid(scope->tables, ((TxnTable *) lfirst(cell))->relid);
	if (builder->all_tables)
		scope->tables = list_concat(scope->tables, all_table_oids());
	add_ancestors(scope);
}

/* OIDs of the tables that have lost a partition, and gained one that may have had rows. */
static List *
exchanged_tables(const ScopeBuilder *builder)
{
	List *left = NIL;
	List *joined = NIL;
	ListCell *cell;

	foreach (cell, builder->histories)
	{
		const RelationHistory *history = lfirst(cell);
		List *before;
		List *after;

		if (!history->existed || !history->changed)
			continue;
		before = rel_ancestors_as_of(history->relid, &builder->scope->before);
		after = history->exists ? rel_ancestors(history->relid) : NIL;
		left = list_concat_unique_oid(left, list_difference_oid(before, after));
		joined = list_concat_unique_oid(joined, list_difference_oid(after, before));
	}
	return list_difference_oid(left, list_difference_oid(left, joined));
}

/*
 * The scope of a transaction's own noted commands, up to curcid "after", which
 * the catalogs must be showing.  "extra_table" is included if it is valid.
 */
DdlScope *
ddl_scope_of_notes(const PlanEnv *env, DdlTxn *txn, CommandId after, Oid extra_table)
{
	DdlScope *scope = palloc0(sizeof(DdlScope));
	ScopeBuilder builder = {env, txn, scope};
	ListCell *cell;

	Assert(time_travel_present()->curcid == after);
	scope->before = time_travel_at_command(txn->compared_at);
	scope->after = time_travel_at_command(after);
	scope->publications =
		ruleset_has_publications(env->rules) && (txn->notes.changed & CHANGED_PUBLISHED_TABLES);

	read_histories(&builder);
	foreach (cell, builder.histories)
		add_relation(&builder, lfirst(cell));
	if (OidIsValid(extra_table))
		add_uninvalidated(&builder, extra_table);
	builder.all_tables = builder.all_tables || concerns_all_tables(&builder);
	collect_tables(&builder);

	scope->displaced = sorted_oids(scope->displaced);
	scope->exchanged = ruleset_has_links(env->rules) ? exchanged_tables(&builder) : NIL;
	scope->all_rules = builder.all_tables;
	scope->has_real_ddl |= scope->all_rules || scope->tables != NIL || txn->notes.changed != 0;
	scope->reaches_unlocked |= scope->all_rules || scope->publications || scope->views != NIL ||
							   scope->uninvalidated != NIL;
	return scope;
}

/* OIDs of the tables that some are partitions of under a snapshot, at any level. */
static List *
partitioned_ancestors(List *relids, Snapshot snapshot)
{
	List *ancestors = NIL;
	ListCell *cell;

	foreach (cell, relids)
	{
		const RelationName *table = rel_lookup_as_of(lfirst_oid(cell), snapshot);

		if (table != NULL && table->is_partition)
			ancestors = list_concat(ancestors, rel_ancestors_as_of(table->relid, snapshot));
	}
	return ancestors;
}

/*
 * The scope of what others have committed since an earlier snapshot of the
 * transaction: for all tables, or for those that the transaction had changed by then.
 */
DdlScope *
ddl_scope_of_overlap(const DdlTxn *txn, const SnapshotData *earlier, bool all_tables)
{
	DdlScope *scope = palloc0(sizeof(DdlScope));

	scope->after = scope->before = time_travel_at_command(txn->compared_at);
	scope->before.xmin = earlier->xmin;
	scope->before.xmax = earlier->xmax;
	scope->before.xcnt = earlier->xcnt;
	scope->before.xip = earlier->xip;
	scope->tables = all_tables ? all_table_oids() : ddl_txn_touched_tables(txn);

	/* A notice can be narrowed to a partition only if its copy's own table is compared too. */
	if (!all_tables)
		scope->tables =
			list_concat(scope->tables, partitioned_ancestors(scope->tables, &scope->before));
	scope->tables = sorted_oids(scope->tables);
	scope->all_rules = scope->is_overlap = true;
	scope->is_missed_by_own_ddl = all_tables;
	return scope;
}

/*
 * Like the scope of an overlap, but for the other tables whose rows belong to those of
 * its own, or NULL if there are none.  The rules must be as of the side after.
 */
DdlScope *
ddl_scope_below(const DdlScope *overlap, RuleSet *rules)
{
	List *leaves = overlap->tables ? ruleset_leaves_below(rules, overlap->tables) : NIL;
	DdlScope *scope;
	ListCell *cell;

	foreach (cell, leaves)
		if (ddl_scope_has_table(overlap, lfirst_oid(cell)))
			leaves = foreach_delete_current(leaves, cell);
	if (leaves == NIL)
		return NULL;
	scope = palloc(sizeof(DdlScope));
	*scope = *overlap;
	scope->tables = sorted_oids(list_concat(leaves, partitioned_ancestors(leaves, &scope->before)));
	return scope;
}

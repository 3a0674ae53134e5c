/*
 * identity_candidates.c
 *		The replica identities that a table could be given.
 *
 * This runs while decoding too, so it reads the catalogs and opens no index.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "advice/identity_candidates.h"

/* One of the leaf's columns. */
static Form_pg_attribute
column_of(const TablePlan *plan, int attnum)
{
	return TupleDescAttr(plan->new_slot->tts_tupleDescriptor, attnum - 1);
}

/* The statement that gives the leaf a replica identity. */
static char *
alter_table(const TablePlan *plan, const char *setting)
{
	return psprintf("ALTER TABLE %s REPLICA IDENTITY %s;", rel_quoted_name(plan->leaf), setting);
}

/* The statement that makes an index its identity. */
static char *
use_index(const TablePlan *plan, const char *name)
{
	return alter_table(plan, psprintf("USING INDEX %s", quote_identifier(name)));
}

/* The candidate for an index on these columns. */
static IdentityCandidate *
index_candidate(const TablePlan *plan, List *attnums, char *sql)
{
	IdentityCandidate *candidate = palloc0(sizeof(IdentityCandidate));
	ListCell *cell;

	candidate->identity.relid = plan->leaf->relid;
	candidate->identity.kind = IDENTITY_INDEX;
	candidate->identity.index_columns = attnums;
	candidate->identity.primary_key = plan->identity->primary_key;
	foreach (cell, attnums)
		candidate->identity.logged = bms_add_member(candidate->identity.logged, lfirst_int(cell));
	candidate->sql = sql;
	return candidate;
}

/* Does the index meet the conditions of REPLICA IDENTITY USING INDEX? */
static bool
can_be_identity(const TablePlan *plan, Oid index)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	Form_pg_index form;
	bool usable;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_index) GETSTRUCT(tuple);
	usable = form->indisunique && form->indimmediate && form->indisvalid &&
			 heap_attisnull(tuple, Anum_pg_index_indpred, NULL);
	for (int i = 0; usable && i < form->indnkeyatts; i++)
		usable = form->indkey.values[i] > 0 && column_of(plan, form->indkey.values[i])->attnotnull;
	ReleaseSysCache(tuple);
	return usable;
}

/* Orders candidates by their number of columns, for list_sort(). */
static int
compare_widths(const ListCell *left, const ListCell *right)
{
	const IdentityCandidate *a = lfirst(left);
	const IdentityCandidate *b = lfirst(right);
	int order = list_length(a->identity.index_columns) - list_length(b->identity.index_columns);

	return order != 0 ? order : strcmp(a->sql, b->sql);
}

/* Candidates for the primary key, and then for the other indexes, the narrowest first. */
static List *
existing_indexes(const TablePlan *plan)
{
	Relation leaf = rel_open_unlocked(plan->leaf->relid);
	List *primary_key = plan->identity->primary_key;
	List *candidates = NIL;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(leaf))
		if (can_be_identity(plan, lfirst_oid(cell)))
			candidates = lappend(candidates,
								 index_candidate(plan,
												 replident_index_columns(lfirst_oid(cell)),
												 use_index(plan, get_rel_name(lfirst_oid(cell)))));
	RelationClose(leaf);
	list_sort(candidates, compare_widths);
	if (primary_key != NIL)
		candidates =
			lcons(index_candidate(plan, primary_key, alter_table(plan, "DEFAULT")), candidates);
	return candidates;
}

/*
 * Can the column be added to an identity index?  Not a document or an array,
 * which tends to outgrow an index entry, and would then fail a write.
 */
static bool
can_join_index(Form_pg_attribute column)
{
	Oid type = getBaseType(column->atttypid);
	char category;
	bool preferred;

	get_type_category_preferred(type, &category, &preferred);
	return column->attnotnull &&
		   OidIsValid(lookup_type_cache(type, TYPECACHE_CMP_PROC)->cmp_proc) &&
		   (column->attlen > 0 || category == TYPCATEGORY_STRING ||
			category == TYPCATEGORY_NUMERIC);
}

/* A name that is free, and that no other table's fix can choose too. */
static char *
new_index_name(const RelationName *leaf)
{
	char *name = psprintf("%s_replident", leaf->name);

	for (int attempt = 1;
		 strlen(name) >= NAMEDATALEN || OidIsValid(get_relname_relid(name, leaf->namespace));
		 attempt++)
		name = makeObjectName(leaf->name, NULL, psprintf("replident_%u_%d", leaf->relid, attempt));
	return name;
}

/* The statements that create an index on the columns and make it the identity. */
static char *
create_and_use_index(const TablePlan *plan, List *attnums)
{
	const char *name = new_index_name(plan->leaf);
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql,
					 "CREATE UNIQUE INDEX IF NOT EXISTS %s ON %s ",
					 quote_identifier(name),
					 rel_quoted_name(plan->leaf));
	foreach (cell, attnums)
		appendStringInfo(&sql,
						 "%s%s",
						 foreach_current_index(cell) == 0 ? "(" : ", ",
						 quote_identifier(NameStr(column_of(plan, lfirst_int(cell))->attname)));
	appendStringInfo(&sql, "); %s", use_index(plan, name));
	return sql.data;
}

/* Adds the wanted columns to a unique key, which forbids no row.  NULL if that cannot be done. */
static IdentityCandidate *
widened(const TablePlan *plan, const ReplicaIdentity *key, const Bitmapset *wanted)
{
	Bitmapset *added = bms_difference(wanted, key->logged);
	List *attnums = list_copy(key->index_columns);

	for (int attnum = -1; (attnum = bms_next_member(added, attnum)) >= 0;)
	{
		if (!can_join_index(column_of(plan, attnum)))
			return NULL;
		attnums = lappend_int(attnums, attnum);
	}
	if (bms_is_empty(added) || list_length(attnums) > INDEX_MAX_KEYS)
		return NULL;
	return index_candidate(plan, attnums, create_and_use_index(plan, attnums));
}

/*
 * Lists the identity indexes that the table could have, the cheapest first: those
 * that exist, then new ones that add the wanted columns.  With "keep_primary_key"
 * each includes that key, by which a subscriber of the same schema finds its rows.
 */
List *
identity_candidates_by_index(const TablePlan *plan, const Bitmapset *wanted, bool keep_primary_key)
{
	List *kept = keep_primary_key ? plan->identity->primary_key : NIL;
	List *existing = NIL;
	List *new = NIL;
	ListCell *cell;

	foreach (cell, existing_indexes(plan))
	{
		IdentityCandidate *candidate = lfirst(cell);
		IdentityCandidate *wider;

		if (list_difference_int(kept, candidate->identity.index_columns) != NIL)
			continue;
		existing = lappend(existing, candidate);
		wider = widened(plan, &candidate->identity, wanted);
		if (wider != NULL)
			new = lappend(new, wider);
	}
	return list_concat(existing, new);
}

/* The candidate for REPLICA IDENTITY FULL. */
IdentityCandidate *
identity_candidate_full(const TablePlan *plan)
{
	IdentityCandidate *candidate = palloc0(sizeof(IdentityCandidate));

	candidate->identity.relid = plan->leaf->relid;
	candidate->identity.kind = IDENTITY_FULL;
	candidate->identity.primary_key = plan->identity->primary_key;
	candidate->identity.logged = bms_add_range(NULL, 1, plan->new_slot->tts_tupleDescriptor->natts);
	candidate->sql = alter_table(plan, "FULL");
	return candidate;
}

/*
 * relation_history.c
 *		What a transaction's commands did to one relation, read without caches.
 *
 * This serves two ends.  Most invalidations come from temporary tables, ANALYZE,
 * indexes and grants, which a few catalog scans can dismiss.  And some changes
 * show at neither end of a run of commands: a table can be unlogged in between,
 * and CLUSTER erases the default that a new column gave the old rows.
 */
#include "postgres.h"

#include "catalog/pg_attribute.h"
#include "catalog/pg_index.h"
#include "lib/stringinfo.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "base/sorted_oids.h"
#include "ddl/relation_history.h"
#include "ddl/time_travel.h"
#include "lookup/catalog_scan.h"
#include "lookup/rel_lookup.h"

/* A relation at one end of the commands. */
typedef struct RelationState
{
	FormData_pg_class form;
	List *parents;
	List *column_names; /* by attnum - 1; NULL where dropped */
	StringInfoData columns; /* all that a rule can see of them, as text */
	StringInfoData keys; /* likewise for the primary key and the identity index */
	Bitmapset *not_null; /* attnums */
	List *unique_indexes; /* sorted OIDs of the valid ones */
	bool has_columns;
	bool has_virtual_column;
} RelationState;

/* Begins a scan of a relation's columns, in order. */
static void
scan_columns(CatalogScan *scan, Oid relid, Snapshot snapshot)
{
	catalog_scan_begin(scan,
					   AttributeRelationId,
					   AttributeRelidNumIndexId,
					   Anum_pg_attribute_attrelid,
					   relid,
					   snapshot);
}

/* Fills in a state's columns. */
static void
read_columns(RelationState *state, Snapshot snapshot)
{
	CatalogScan scan;
	HeapTuple tuple;

	initStringInfo(&state->columns);
	scan_columns(&scan, state->form.oid, snapshot);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		Form_pg_attribute column = (Form_pg_attribute) GETSTRUCT(tuple);
		char *name = column->attisdropped ? NULL : pstrdup(NameStr(column->attname));

		if (column->attnum > 0)
			state->column_names = lappend(state->column_names, name);
		if (column->attnum < 0 || name == NULL)
			continue;
		state->has_columns = true;
		state->has_virtual_column |= compat_column_is_virtual(column);
		if (column->attnotnull)
			state->not_null = bms_add_member(state->not_null, column->attnum);
		appendStringInfo(&state->columns,
						 "%d %zu:%s %u %d %u %d;",
						 column->attnum,
						 strlen(name),
						 name,
						 column->atttypid,
						 column->atttypmod,
						 column->attcollation,
						 column->attgenerated);
	}
	catalog_scan_end(&scan);
}

/* Fills in a state's keys and unique indexes. */
static void
read_keys(RelationState *state, Snapshot snapshot)
{
	CatalogScan scan;
	HeapTuple tuple;

	initStringInfo(&state->keys);
	appendStringInfoChar(&state->keys, state->form.relreplident);
	catalog_scan_begin(&scan,
					   IndexRelationId,
					   IndexIndrelidIndexId,
					   Anum_pg_index_indrelid,
					   state->form.oid,
					   snapshot);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		Form_pg_index index = (Form_pg_index) GETSTRUCT(tuple);

		if (index->indisvalid && (index->indisprimary || index->indisreplident))
			appendStringInfo(&state->keys,
							 "%u %d %d;",
							 index->indexrelid,
							 index->indisprimary,
							 index->indisreplident);
		if (index->indisvalid && index->indisunique)
			state->unique_indexes = lappend_oid(state->unique_indexes, index->indexrelid);
	}
	catalog_scan_end(&scan);
	state->unique_indexes = sorted_oids(state->unique_indexes);
}

/* Reads a relation that exists at a command. */
static RelationState
read_state(Oid relid, CommandId command)
{
	SnapshotData snapshot = time_travel_at_command(command);
	RelationState state = {0};

	if (!rel_read_class(relid, &snapshot, &state.form))
		elog(ERROR, "could not find relation %u", relid);
	state.parents = rel_parents(relid, &snapshot);
	read_columns(&state, &snapshot);
	read_keys(&state, &snapshot);
	return state;
}

/* Fills in how the two ends differ, for a relation that exists at both. */
static void
compare_ends(RelationHistory *history, CommandId before_command, CommandId after_command)
{
	RelationState before = read_state(history->relid, before_command);
	RelationState after = read_state(history->relid, after_command);
	ListCell *old_name;
	ListCell *new_name;

	history->parents = list_union_oid(before.parents, after.parents);
	history->has_columns = after.has_columns;
	history->columns_changed = strcmp(before.columns.data, after.columns.data) != 0;
	history->constraints_changed = !bms_equal(before.not_null, after.not_null) ||
								   !equal(before.unique_indexes, after.unique_indexes);

	/* A virtual column's expression is not among what we have read. */
	history->changed |= history->columns_changed || after.has_virtual_column ||
						strcmp(before.keys.data, after.keys.data) != 0 ||
						!equal(before.parents, after.parents);

	forboth (old_name, before.column_names, new_name, after.column_names)
		if (lfirst(new_name) != NULL && strcmp(lfirst(old_name), lfirst(new_name)) != 0)
			history->renamed_columns = list_concat(history->renamed_columns,
												   list_make2(lfirst(old_name), lfirst(new_name)));
}

/* Records the missing value of a row of pg_attribute.  A later one goes before an earlier. */
static void
add_missing_value(RelationHistory *history, HeapTuple tuple, TupleDesc desc)
{
	Form_pg_attribute column = (Form_pg_attribute) GETSTRUCT(tuple);
	MissingValue *missing = palloc(sizeof(MissingValue));
	int first = 1;
	bool isnull;
	Datum array = heap_getattr(tuple, Anum_pg_attribute_attmissingval, desc, &isnull);
	Datum value;

	Assert(!isnull);
	value = array_get_element(
		array, 1, &first, -1, column->attlen, column->attbyval, column->attalign, &isnull);
	*missing = (MissingValue){column->attnum,
							  column->atttypid,
							  datumCopy(value, column->attbyval, column->attlen)};
	history->missing_values = lcons(missing, history->missing_values);
}

/* Records the missing values that the new columns have under a snapshot. */
static void
read_missing_values(RelationHistory *history, Snapshot snapshot)
{
	CatalogScan scan;
	HeapTuple tuple;

	scan_columns(&scan, history->relid, snapshot);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		Form_pg_attribute column = (Form_pg_attribute) GETSTRUCT(tuple);

		if (column->attnum > history->old_natts && column->atthasmissing)
			add_missing_value(history, tuple, RelationGetDescr(scan.catalog));
	}
	catalog_scan_end(&scan);
}

/* Takes in the relation's row of pg_class after one command.  "first" is its earliest one. */
static void
add_version(RelationHistory *history, Form_pg_class first, Form_pg_class form, Snapshot snapshot)
{
	history->was_unlogged |= form->relpersistence == RELPERSISTENCE_UNLOGGED;
	history->changed |= strcmp(NameStr(form->relname), NameStr(first->relname)) != 0 ||
						form->relnamespace != first->relnamespace ||
						form->relpersistence != first->relpersistence ||
						form->relispartition != first->relispartition;
	history->file = form->relfilenode;
	if (history->existed && form->relnatts > history->old_natts)
		read_missing_values(history, snapshot);

	/* Only a raw copy counts its rows before the heaps swap their files and statistics. */
	if (OidIsValid(form->relrewrite))
	{
		history->rewritten_table = form->relrewrite;
		history->is_raw_copy |= form->relfilenode == history->first_file && form->reltuples >= 0;
	}
}

/* Reads a relation's row of pg_class as of a command. */
static bool
read_class_at(Oid relid, CommandId command, Form_pg_class form)
{
	SnapshotData snapshot = time_travel_at_command(command);

	return rel_read_class(relid, &snapshot, form);
}

/* Finds the relation's earliest row of pg_class, and fills in what never changes. */
static bool
identify(RelationHistory *history, List *commands, CommandId before, Form_pg_class first)
{
	ListCell *cell;

	history->seen_at = before;
	history->existed = read_class_at(history->relid, before, first);
	foreach (cell, history->existed ? NIL : commands)
	{
		history->seen_at = lfirst_oid(cell);
		if (read_class_at(history->relid, history->seen_at, first))
			break;
	}
	if (!history->existed && cell == NULL)
		return false;

	history->kind = first->relkind;
	history->is_temporary = first->relpersistence == RELPERSISTENCE_TEMP;
	history->rowtype = first->reltype;
	history->first_file = first->relfilenode;
	history->old_natts = first->relnatts;
	return true;
}

/*
 * Reads what the commands after "before" and up to "after" did to a relation.
 * Returns false if it existed at none of them.
 */
bool
relation_history_read(RelationHistory *history, const NotedRelation *noted, CommandId before,
					  CommandId after)
{
	FormData_pg_class first;
	ListCell *cell;

	*history = (RelationHistory){noted->relid};
	if (!identify(history, noted->commands, before, &first))
		return false;

	/* Indexes, sequences and TOAST tables have no row type. */
	if (history->is_temporary || !OidIsValid(history->rowtype))
		return true;

	history->was_unlogged = first.relpersistence == RELPERSISTENCE_UNLOGGED;
	foreach (cell, noted->commands)
	{
		SnapshotData snapshot = time_travel_at_command(Min(lfirst_oid(cell), after));
		FormData_pg_class form;

		history->exists = rel_read_class(history->relid, &snapshot, &form);
		if (history->exists)
			add_version(history, &first, &form, &snapshot);
	}

	if (history->existed && history->exists)
		compare_ends(history, before, after);
	else if (history->existed || history->exists)
	{
		SnapshotData snapshot = time_travel_at_command(history->exists ? after : before);

		history->changed = true;
		history->parents = rel_parents(history->relid, &snapshot);
	}
	return true;
}

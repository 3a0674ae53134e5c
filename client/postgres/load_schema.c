/*
 * load_schema.c
 *		Creates what the first rows need: pg_dump's types and functions, and bare tables.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/quote.h"
#include "postgres/dump.h"
#include "postgres/layout.h"
#include "postgres/load.h"
#include "postgres/schema.h"
#include "postgres/stale.h"
#include "postgres/state.h"
#include "postgres/types.h"

/* Is it about indexes, views or other things that come after the rows? */
static bool
comes_late(const DumpEntry *entry)
{
	return strcmp(entry->type, "COMMENT") == 0 || strcmp(entry->type, "STATISTICS") == 0;
}

/* Is the latest failure only that the target has such a schema, type or function already? */
static bool
is_duplicate(void)
{
	return failure_has_sqlstate("42P06") || failure_has_sqlstate("42710") ||
		   failure_has_sqlstate("42723");
}

/* Runs DumpEntries, and returns those that must wait. */
static List
run_entries(PgTarget *target, List entries)
{
	List waiting = {0};

	foreach (const DumpEntry, entry, entries)
		if (comes_late(entry) || (!db_try(target->db, entry->sql) && !is_duplicate()))
			list_append(&waiting, entry);
	return waiting;
}

/* The arguments of create_table(). */
typedef struct Creation
{
	PgTarget *target;
	const SourceTable *table;
} Creation;

/* For db_attempt(). */
static void
create_table(void *arg)
{
	const Creation *creation = arg;

	(void) layout_create(creation->target, creation->table->name, creation->table->description);
}

/* Creates SourceTables, and returns those that must wait. */
static List
create_tables(PgTarget *target, List tables)
{
	List waiting = {0};

	foreach (const SourceTable, table, tables)
		if (describe_is_copied(table) &&
			!db_attempt(target->db, create_table, &(Creation){target, table}))
			list_append(&waiting, table);
	return waiting;
}

/* Creates both, by turns, since a type or a function can be made of a table's row type. */
static List
create_all(PgTarget *target, const Snapshot *snapshot, List entries)
{
	List tables = snapshot->tables;
	int waiting;

	do
	{
		waiting = entries.count + tables.count;
		entries = run_entries(target, entries);
		tables = create_tables(target, tables);
	} while (tables.count > 0 && entries.count + tables.count < waiting);

	/* A domain may lack only the sequence of its default.  Otherwise this shows what is wrong. */
	types_prepare(target, snapshot, tables);
	foreach (const SourceTable, table, tables)
		create_table(&(Creation){target, table});
	layout_arrange(target, snapshot->tables);
	return entries;
}

/* Has a copied table a column of regclass or the like? */
static bool
has_object_names(PgTarget *target, List tables)
{
	foreach (const SourceTable, source, tables)
		if (describe_is_copied(source) && table_find(target, source->name)->has_object_names)
			return true;
	return false;
}

/*
 * Creates the sequences and views ahead of the rows, which may name them.  A materialized view
 * must wait for the rows, and what fails here is left to sync_schema().
 */
static void
create_nameable(PgTarget *target, const Snapshot *snapshot)
{
	List waiting = {0};
	List tried;

	foreach (const Object, object, schema_read_snapshot(target, snapshot)->objects)
		if (object->rank == RANK_SEQUENCE || strncmp(object->creation, "CREATE VIEW ", 12) == 0)
			list_append(&waiting, object->creation);
	do
	{
		tried = waiting;
		waiting = (List){0};
		foreach (const char, sql, tried)
			if (!db_try(target->db, sql))
				list_append(&waiting, sql);
	} while (waiting.count < tried.count);
}

/* Stores DumpEntries for load_run_pending(), but not those that sync.c will try again anyway. */
static void
store_pending(PgTarget *target, List entries)
{
	List labels = {0};
	List statements = {0};

	foreach (const DumpEntry, entry, entries)
	{
		if (strcmp(entry->type, "FUNCTION") == 0 || strcmp(entry->type, "PROCEDURE") == 0 ||
			strcmp(entry->type, "EXTENSION") == 0)
			continue;
		list_append(&labels, strcmp(entry->type, "COMMENT") == 0 ? "" : entry->label);
		list_append(&statements, entry->sql);
	}
	db_query(target->db,
			 "INSERT INTO filterdecode_copy.pending (label, statement)"
			 " SELECT nullif(label, ''), sql FROM unnest($1::text[], $2::text[]) AS u (label, sql)",
			 array_text(labels),
			 array_text(statements));
}

/* Stores that each table awaits its rows, or says why it will get none. */
static void
store_unloaded(PgTarget *target, List tables)
{
	foreach (const SourceTable, table, tables)
	{
		if (table->is_ignored)
		{
			if (strcmp(table->name.schema, "filterdecode_copy") != 0)
				pg_log_info("left out the rows of %s: it belongs to an extension",
							name_label(table->name));
			stale_note(target, table->name, STALE_IGNORED, NULL);
		}
		else if (table->problem != NULL)
		{
			pg_log_info("left out table %s: %s", name_label(table->name), table->problem);
			stale_note(target, table->name, STALE_WITHHELD, table->problem);
			stale_insert(target->db, table->name, STALE_WITHHELD, table->problem);
		}
		else if (!table->is_parent)
			stale_insert(target->db, table->name, STALE_DUE, "it is not loaded yet");
	}
}

/* Creates the schema and stores the snapshot's position, all in one transaction. */
void
load_create_schema(PgTarget *target, const Snapshot *snapshot)
{
	List entries = dump_schema(snapshot);

	pg_target_begin(target);
	store_pending(target, create_all(target, snapshot, entries));
	if (has_object_names(target, snapshot->tables))
		create_nameable(target, snapshot);
	store_unloaded(target, snapshot->tables);
	state_set_position(target, snapshot->position, source_timeline(target->source));
	state_set_phase(target, PHASE_LOAD);
	db_exec(target->db, "COMMIT");
}

/* Runs the statements that had to wait.  A comment on something that was left out goes with it. */
void
load_run_pending(PgTarget *target)
{
	PGresult *pending = db_query(target->db, "SELECT * FROM filterdecode_copy.pending ORDER BY id");

	for (int row = 0; row < PQntuples(pending); row++)
	{
		const char *label = db_field(pending, row, "label");

		if (!db_try(target->db, db_field(pending, row, "statement")) && label != NULL &&
			!is_duplicate())
			pg_log_info("left out %s: %s", label, failure.message);
	}
	db_query(target->db, "DELETE FROM filterdecode_copy.pending");
}

/*
 * migrate.c
 *		Applies "schema" events.
 *
 * The stream describes each table on its own, while on the target a partition's
 * columns can change only with all its relatives'.  So the first partition's event
 * is applied to the root, and those of the others must then say the same.
 *
 * Whatever cannot be applied makes the table stale, and the repair makes it anew.
 */
#include "postgres_fe.h"

#include "common/hashfn.h"

#include "base/quote.h"
#include "postgres/batch.h"
#include "postgres/columns.h"
#include "postgres/constraints.h"
#include "postgres/layout.h"
#include "postgres/migrate.h"
#include "postgres/stale.h"

/* What is left to do for a table when the source's transaction ends. */
typedef struct Altered
{
	const char *oid;
	QualifiedName name; /* its latest */
	bool is_ahead; /* a relative's event has changed its columns, and its own is yet to come */
	uint32 change; /* then, the digest of that event */
	bool awaits_rows; /* it was emptied, so a truncate and its rows must follow */
	List key;
	Json *place; /* "partition_of" and "bound", if it is yet to be attached */
} Altered;

/* Lasts for one transaction of the source. */
typedef struct Migration
{
	Pool *pool;
	List altered;
	List links; /* see layout_disinherit() */
} Migration;

/* The arguments of apply_event(). */
typedef struct Application
{
	PgTarget *target;
	const Json *json;
	QualifiedName name;
	QualifiedName old_name;
} Application;

/* Makes the state for migrations. */
Migration *
migrate_create(void)
{
	Migration *migration = pool_alloc(sizeof(Migration));

	migration->pool = pool_create();
	return migration;
}

/* A table's entry, made if need be.  The current pool must be the migration's. */
static Altered *
altered_table(Migration *migration, const Table *table)
{
	Altered *entry = NULL;

	foreach (Altered, altered, migration->altered)
		if (strcmp(altered->oid, table->oid) == 0)
			entry = altered;
	if (entry == NULL)
	{
		list_append(&migration->altered, entry = pool_alloc(sizeof(Altered)));
		entry->oid = pool_strdup(table->oid);
	}
	entry->name = name_copy(table->name);
	return entry;
}

/* Sums up an event's columns, in whatever order it has them. */
static uint32
digest_columns(const Json *columns)
{
	uint32 digest = 0;

	foreach_json (column, columns)
	{
		const char *text = pool_printf("%s %s %s %s",
									   quote_literal(json_text(column, "name")),
									   quote_literal(json_text(column, "type")),
									   quote_literal(json_text(column, "was")),
									   quote_literal(json_text(column, "fill")));

		digest += hash_bytes((const unsigned char *) text, strlen(text));
	}
	return digest;
}

/* Applies an event's columns to a table's whole hierarchy. */
static void
change_family(PgTarget *target, const Table *table, const Table *root, const Json *columns)
{
	Migration *migration = target->migration;
	List leaves = table_family(target, root);
	bool has_rows;

	foreach (const char, oid, layout_disinherit(target, root))
		list_append(&migration->links, oid);
	has_rows = columns_change(target, root, columns, COLUMNS_BY_ORIGIN);
	foreach (const QualifiedName, leaf, leaves)
	{
		Altered *altered = altered_table(migration, table_find(target, *leaf));

		if (altered->is_ahead)
			stale_mark(target, *leaf, NULL, "its columns did not change as its relatives' did");
		altered->is_ahead = !name_equal(*leaf, table->name);
		altered->change = digest_columns(columns);
		altered->awaits_rows |= !has_rows;
	}
}

/* Applies an event's columns. */
static void
change_columns(PgTarget *target, Table *table, const Json *columns)
{
	Altered *altered = altered_table(target->migration, table);
	const Table *root = table_root(target, table);
	const char *refilled = columns_find_refilled(table, columns);

	if (altered->is_ahead)
	{
		if (altered->change != digest_columns(columns))
			stale_mark(target,
					   table->name,
					   NULL,
					   "its columns did not change as its relatives' did");
		altered->is_ahead = false;
	}
	else if (refilled != NULL)
		stale_mark(target,
				   table->name,
				   NULL,
				   pool_printf("column \"%s\" has other values", refilled));

	/* Only a table with rows can say what a new column is filled with. */
	else if (columns_differ(table, columns, COLUMNS_BY_ORIGIN) &&
			 (!table->is_parent || (table == root && table_family(target, root).count == 0)))
		change_family(target, table, root, columns);
}

/* Copies the fields of an event that give a table's place, as the event will not last. */
static Json *
copy_place(const Json *json)
{
	QualifiedName parent = name_copy(name_of_copy(json_member(json, "partition_of")));
	Json *nodes = pool_alloc(5 * sizeof(Json));

	nodes[0] = (Json){.first = &nodes[1]};
	nodes[1] = (Json){"bound", pool_strdup(json_text(json, "bound")), .next = &nodes[2]};
	nodes[2] = (Json){"partition_of", .first = &nodes[3]};
	nodes[3] = (Json){"schema", parent.schema, .next = &nodes[4]};
	nodes[4] = (Json){"table", parent.name};
	return nodes;
}

/*
 * Notes the table's key and place.  They must wait for the end of the transaction,
 * as its rows and its parent's columns may be yet to come.
 */
static void
note_key_and_place(PgTarget *target, const Table *table, const Json *json)
{
	Altered *altered = altered_table(target->migration, table);

	altered->key = (List){0};
	foreach_json (column, json_member(json, "key"))
		list_append(&altered->key, pool_strdup(column->text));
	altered->place = layout_is_placed(table, json) ? NULL : copy_place(json);
	constraints_drop_old_key(target, table, altered->key);
}

/* Applies an event to a table that the target has. */
static void
alter_table(const Application *application, Table *table)
{
	PgTarget *target = application->target;
	const Json *json = application->json;

	if (!name_equal(table->name, application->name))
		table = layout_rename(target, table, application->name);

	/* A parent that the target lacks, or has under its old name, is no reason to detach. */
	if (!text_equal(json_text(table->description, "bound"), json_text(json, "bound")))
		table = layout_detach(target, table);
	change_columns(target, table, json_member(json, "columns"));
	note_key_and_place(target, table_find(target, application->name), json);
}

/* For db_attempt(). */
static void
apply_event(void *arg)
{
	const Application *application = arg;
	PgTarget *target = application->target;
	const Json *json = application->json;
	Table *table = table_find(target, application->old_name);
	bool is_parent = json_member(json, "partition_by") != NULL;
	bool is_created = json_is_true(json, "created");
	bool is_dropped = json_is_true(json, "dropped");

	/* The copy of a view can have the rows of other tables too. */
	if (table != NULL && (is_created || is_dropped) && json_member(json, "view") != NULL)
		stale_mark(target, application->name, NULL, "a table of the view has come or gone");
	else if (is_dropped)
	{
		if (table != NULL)
			layout_drop(target, table);
	}
	else if (is_parent ? table == NULL || !table->is_parent : is_created)
		note_key_and_place(target, layout_create(target, application->name, json), json);
	else if (table != NULL && table->is_parent == is_parent)
		alter_table(application, table);
	else
		stale_mark(target, application->name, NULL, "the target lacks the table");
}

/* Carries over what is known to be stale.  Returns false if the event is to be ignored. */
static bool
follow_stale(PgTarget *target, const Application *application)
{
	Stale *old = stale_find(target, application->old_name);
	const Stale *new = stale_find(target, application->name);
	bool is_dropped = json_is_true(application->json, "dropped");

	if (old != NULL && old->state == STALE_IGNORED && !json_is_true(application->json, "created"))
		return false;
	if (old != NULL && old->state == STALE_WITHHELD && is_dropped)
	{
		old->state = STALE_REPAIRED;
		stale_delete(target->db, old->name);
	}

	/* A predicate does not follow the columns' changes, so it becomes the whole table. */
	if (old != NULL && old->state != STALE_REPAIRED && old->state != STALE_EXPECTED && !is_dropped)
	{
		stale_mark(target, application->old_name, NULL, old->reason);
		stale_mark(target, application->name, NULL, old->reason);
	}
	else if (new != NULL && (new->state == STALE_WITHHELD || new->state == STALE_IGNORED))
		stale_mark(target, application->name, NULL, "another table has taken its name");
	return true;
}

/* Applies a "schema" event.  The batch must be empty. */
void
migrate_table(PgTarget *target, const Event *event)
{
	const Json *was = json_member(event->json, "was");
	bool is_renamed = was != NULL && json_member(event->json, "view") == NULL;
	Application application = {target,
							   event->json,
							   event->copy,
							   is_renamed ? name_of_copy(was) : event->copy};
	Pool *previous = pool_switch(target->migration->pool);

	pg_target_begin_migration(target);
	if (follow_stale(target, &application) && !db_attempt(target->db, apply_event, &application))
	{
		const char *reason = pool_printf("a change of schema failed: %s", failure.message);

		table_cache_invalidate(target);
		stale_mark(target, application.old_name, NULL, reason);
		stale_mark(target, application.name, NULL, reason);
	}
	pool_switch(previous);
}

/* Notes that all of a table's rows are about to be sent. */
void
migrate_note_truncate(PgTarget *target, const Table *table)
{
	foreach (Altered, altered, target->migration->altered)
		if (strcmp(altered->oid, table->oid) == 0)
			altered->awaits_rows = false;
}

/* The altered table, or NULL if it has been dropped since. */
static Table *
find_altered(PgTarget *target, const Altered *altered)
{
	Table *table = table_find(target, altered->name);

	return table != NULL && strcmp(table->oid, altered->oid) == 0 ? table : NULL;
}

/* Does what was left for the end of the source's transaction. */
void
migrate_end_transaction(PgTarget *target)
{
	Migration *migration = target->migration;

	if (target->last_migration != target->transaction)
		return;
	batch_flush(target);
	foreach (const Altered, altered, migration->altered)
	{
		Table *table = find_altered(target, altered);

		if (table == NULL)
			continue;
		if (altered->is_ahead || altered->awaits_rows)
			stale_mark(target,
					   table->name,
					   NULL,
					   "its rows did not follow a change of its columns");
		else if (altered->place != NULL && !layout_place(target, table, altered->place))
			stale_mark(target, table->name, NULL, "it could not be attached to its parent");
	}

	/* Parents first, as their partitions share their indexes. */
	for (int is_parent = true; is_parent >= false; is_parent--)
	{
		table_cache_invalidate(target);
		foreach (const Altered, altered, migration->altered)
		{
			Table *table = find_altered(target, altered);

			if (table != NULL && table->is_parent == is_parent &&
				!stale_is_whole(target, table->name))
				constraints_index_key(target, table, altered->key);
		}
	}
	layout_reinherit(target, migration->links);
	table_cache_invalidate(target);
	pool_reset(migration->pool);
	migration->altered = migration->links = (List){0};
}

/*
 * sync.c
 *		Gives the target the source's indexes, constraints, defaults, sequences and the like.
 *
 * The stream carries none of these.  Both catalogs are read with one query, and
 * what differs is dropped and created.  Whether a constraint holds under the rule's
 * masks is left to the target to find: one that it refuses is left out, with a
 * notice.  Indexes and constraints that were made on the target are left alone.
 */
#include "postgres_fe.h"

#include <limits.h>

#include "common/logging.h"

#include "base/quote.h"
#include "postgres/generated.h"
#include "postgres/sync.h"

typedef struct Sync
{
	PgTarget *target;
	const Schema *schema;
	SyncMode mode;
	List items;
	bool has_changed; /* the target, since the items were read */
} Sync;

/* Runs a statement, and returns false if the target refuses it. */
static bool
try_change(Sync *sync, const char *sql)
{
	bool succeeded = db_try(sync->target->db, sql);

	sync->has_changed |= succeeded;
	return succeeded;
}

/* Brings the items up to date. */
static void
refresh(Sync *sync)
{
	if (sync->has_changed)
		schema_compare_again(sync->target, sync->schema, &sync->items);
	sync->has_changed = false;
}

/* Is the target to have this object now? */
static bool
is_wanted(const Sync *sync, const Item *item)
{
	return item->wanted != NULL && item->wanted->omitted == NULL &&
		   (item->wanted->held == NULL || sync->mode == SYNC_FINISH);
}

/* Did the first load make it, so that only its printed form can differ from the source's? */
static bool
is_adopted(const Sync *sync, const Item *item)
{
	return sync->mode == SYNC_FIRST && item->wanted != NULL && item->have != NULL &&
		   item->record == NULL;
}

/* Has the target the object as it should? */
static bool
is_settled(const Sync *sync, const Item *item)
{
	return item->have != NULL &&
		   (item->was_created || item_is_in_step(item) || is_adopted(sync, item));
}

/* Is it a property of a column or a domain, which the rows depend on and the source alone sets? */
static bool
is_property(const Object *object)
{
	return (object->rank >= RANK_FIRST_PROPERTY && object->rank <= RANK_LAST_PROPERTY) ||
		   strcmp(object->kind, "inheritance") == 0;
}

/* Must the target's object go, for good or to be made anew? */
static bool
is_outdated(const Sync *sync, const Item *item)
{
	if (item->have == NULL || item->have->removal == NULL)
		return false;
	if (!is_wanted(sync, item))
		return item->record != NULL || is_property(item->have);
	return !is_settled(sync, item) || (sync->mode == SYNC_FINISH && item->wanted->is_doubtful);
}

/* Must the source's object be created? */
static bool
is_missing(const Sync *sync, const Item *item)
{
	const Record *record = item->record;

	if (!is_wanted(sync, item) || is_settled(sync, item))
		return false;

	/* Later, a view or a trigger is created only if a migration has taken it away. */
	if (!item->wanted->follows)
		return item->have == NULL &&
			   (sync->mode != SYNC_FOLLOW || (record != NULL && record->target_definition != NULL));

	/* Finding out again that the rows violate it can take long. */
	return sync->mode == SYNC_FINISH || record == NULL || !record->is_untrue ||
		   !text_equal(record->source_definition, item->wanted->definition);
}

/*
 * The statement that gives an index or a constraint another's name, if that is all they
 * differ in.
 */
static const char *
renaming(const Object *from, const Object *to)
{
	if (from->rank != to->rank || !text_equal(from->kind, to->kind) ||
		!name_equal(from->table, to->table) || !text_equal(from->definition, to->definition))
		return NULL;
	if (strcmp(from->kind, "index") == 0)
		return pool_printf("ALTER INDEX %s RENAME TO %s",
						   quote_qualified(from->table.schema, from->name),
						   quote_name(to->name));
	return pool_printf("ALTER TABLE %s RENAME CONSTRAINT %s TO %s",
					   name_quoted(from->table),
					   quote_name(from->name),
					   quote_name(to->name));
}

/* Renames what would otherwise be built again.  Returns whether it renamed anything. */
static bool
rename_objects(Sync *sync)
{
	foreach (const Item, old, sync->items)
	{
		if (old->wanted != NULL || old->record == NULL ||
			(old->have->rank != RANK_INDEX && old->have->rank != RANK_FOREIGN_KEY))
			continue;
		foreach (const Item, new, sync->items)
		{
			const char *sql =
				new->have || !is_wanted(sync, new) ? NULL : renaming(old->have, new->wanted);

			if (sql != NULL && try_change(sync, sql))
				break;
		}
	}
	return sync->has_changed;
}

/* Drops what is outdated: higher ranks first, and within a rank parents before partitions. */
static void
drop_objects(Sync *sync)
{
	for (int end = sync->items.count, start; end > 0; end = start)
	{
		int rank = item_object(sync->items.items[end - 1])->rank;

		for (start = end; start > 0 && item_object(sync->items.items[start - 1])->rank == rank;)
			start--;
		for (int i = start; i < end; i++)
		{
			const Item *item = sync->items.items[i];

			if (is_outdated(sync, item))
				(void) try_change(sync, item->have->removal);
		}
	}
}

/* Creates what is missing, up to a rank.  Returns whether it should be tried again. */
static bool
create_objects(Sync *sync, int last_rank)
{
	bool has_created = false;
	bool awaits_others = false;

	foreach (Item, item, sync->items)
	{
		if (!is_missing(sync, item) || item->was_created || item->wanted->rank > last_rank ||
			item_is_untrue(item))
			continue;
		item->was_created = try_change(sync, item->wanted->creation);
		item->error = item->was_created ? NULL : pool_strdup(failure.message);
		item->sqlstate = item->was_created ? NULL : pool_strdup(failure.sqlstate);
		has_created |= item->was_created;
		awaits_others |= !item->was_created && !item_is_untrue(item);
	}
	return has_created && awaits_others;
}

/* Why the target lacks an object that the source has, or NULL if that is not to be recorded. */
static const char *
reason_left_out(const Sync *sync, const Item *item)
{
	const Object *object = item->wanted;

	if (object->omitted != NULL)
		return object->omitted;
	if (!is_wanted(sync, item))
		return object->held[0] != '\0' ? object->held : "it would act on applied rows";

	/* The domain or the view that it belongs to is not on the target. */
	if (item->error != NULL &&
		(strncmp(object->kind, "domain", 6) == 0
			 ? text_equal(item->sqlstate, "42704")
			 : object->table.name != NULL && text_equal(item->sqlstate, "42P01") &&
				   table_find(sync->target, object->table) == NULL))
		return NULL;
	return item->error;
}

/* What is to be stored of an item, or NULL. */
static const Record *
new_record(const Sync *sync, const Item *item)
{
	Record *record = pool_alloc(sizeof(Record));

	if (item->wanted == NULL)
		return item->record;
	record->source_definition = item->wanted->definition;
	if (is_settled(sync, item))
		record->target_definition = item->have->definition;
	else if (item->have == NULL && (record->left_out = reason_left_out(sync, item)) != NULL)
		record->is_untrue = item_is_untrue(item);
	else
		return item->record;
	return record;
}

/* Tells of an object that is newly left out.  Returns true if it only counts among the held. */
static bool
announce(const Sync *sync, const Item *item, const Record *record)
{
	const Object *object = item->wanted;
	bool is_held = object != NULL && object->omitted == NULL && !is_wanted(sync, item);

	if (object == NULL || record->left_out == NULL ||
		(item->record != NULL && text_equal(item->record->left_out, record->left_out) &&
		 (sync->mode != SYNC_FINISH || item->error == NULL)))
		return false;
	if (is_held && object->held[0] == '\0')
		return true;
	pg_log_info(is_held ? "left out %s until \"finish\": %s" : "left out %s: %s",
				object_label(object),
				record->left_out);
	return false;
}

/* Appends a text to a line of COPY. */
static void
append_field(StringInfo data, const char *text)
{
	copy_append_value(data, text, text ? strlen(text) : 0);
}

/* Replaces the stored records. */
static void
store_records(const Sync *sync)
{
	Db *db = sync->target->db;
	bool is_nested = db_in_transaction(db);
	StringInfo data = pool_string();
	int held = 0;

	foreach (const Item, item, sync->items)
	{
		const Object *object = item_object(item);
		const Record *record = new_record(sync, item);
		int start = data->len;

		Assert(object != NULL);
		if (record == NULL ||
			(item->have == NULL && object->table.name != NULL &&
			 !db_is_true(db, "SELECT to_regclass($1) IS NOT NULL", name_quoted(object->table))))
			continue;
		held += announce(sync, item, record);
		append_field(data, object->kind);
		append_field(data, object->table.name ? name_quoted(object->table) : NULL);
		append_field(data, object->name);
		append_field(data, record->source_definition);
		append_field(data, record->target_definition);
		append_field(data, record->left_out);
		append_field(data, record->is_untrue ? "t" : "f");
		copy_end_line(data, start);
	}
	db_exec(db,
			"%s DELETE FROM filterdecode_copy.objects; COPY filterdecode_copy.objects FROM STDIN",
			is_nested ? "" : "BEGIN;");
	db_copy_end(db, data);
	if (!is_nested)
		db_exec(db, "COMMIT");
	if (held > 0)
		pg_log_info(
			"left out %d of the triggers and foreign keys until \"finish\", as the target's role may not set session_replication_role",
			held);
}

/*
 * Makes the target's schema the source's.  The target must have just the rows that
 * the source had with that schema.  Returns false if tables need a repair first.
 */
bool
sync_schema(PgTarget *target, const Schema *schema, SyncMode mode)
{
	Sync sync = {target, schema, mode};

	if (!sync_tables(target, schema->tables))
		return false;
	sync.items = schema_compare(target, schema);
	while (rename_objects(&sync))
		refresh(&sync);
	drop_objects(&sync);
	refresh(&sync);

	(void) create_objects(&sync, RANK_SEQUENCE);
	foreach (const SourceTable, table, schema->tables)
		if (describe_is_copied(table))
			sync.has_changed |= generated_add_missing(target, table, mode != SYNC_FOLLOW);
	refresh(&sync);
	while (create_objects(&sync, INT_MAX))
		continue;
	refresh(&sync);

	store_records(&sync);
	table_cache_invalidate(target);
	return true;
}

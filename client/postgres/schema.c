/*
 * schema.c
 *		Indexes, constraints, views and the like, as the source and the target have them.
 */
#include "postgres_fe.h"

#include "base/queries.h"
#include "postgres/schema.h"
#include "source/feed.h"

/* An Object or a Record on its way into an Item. */
typedef struct Part
{
	const char *key;
	int order; /* in which it was read */
	Item item;
} Part;

/* Runs objects.sql on one side.  With all names quoted, both sides' keywords do not matter. */
static List
read_objects(const PgTarget *target, Db *db, const char *tables)
{
	PGresult *result;
	List objects = {0};

	db_exec(db, "SET quote_all_identifiers = on");
	result = db_query(db,
					  objects_sql,
					  tables,
					  target->is_replica ? "t" : "f",
					  feed_option(target->source, "root") ? "t" : "f");
	db_exec(db, "SET quote_all_identifiers = off");

	for (int row = 0; row < PQntuples(result); row++)
	{
		Object *object = pool_alloc(sizeof(Object));
		const char *pages = db_field(result, row, "pages");

		*object = (Object){
			.key = db_field(result, row, "key"),
			.rank = (int) strtol(db_field(result, row, "rank"), NULL, 10),
			.kind = db_field(result, row, "kind"),
			.name = db_field(result, row, "name"),
			.table = {db_field(result, row, "schema"), db_field(result, row, "table")},
			.definition = db_field(result, row, "definition"),
			.creation = db_field(result, row, "creation"),
			.removal = db_field(result, row, "removal"),
			.follows = db_field_is_true(result, row, "follows"),
			.omitted = db_field(result, row, "omitted"),
			.held = db_field(result, row, "held"),
			.is_doubtful = db_field_is_true(result, row, "doubtful"),
			.family = db_field(result, row, "family"),
			.pages = pages ? strtoll(pages, NULL, 10) : 0,
		};
		list_append(&objects, object);
	}
	return objects;
}

/* Reads the source's objects for these SourceTables, on a connection that is in a transaction. */
Schema *
schema_read(PgTarget *target, Db *db, List tables)
{
	Schema *schema = pool_alloc(sizeof(Schema));
	List descriptions = {0};
	const char *json;

	foreach (const SourceTable, table, tables)
		if (describe_is_copied(table))
			list_append(&descriptions, table->description_text);
	json = pool_printf("[%s]", list_join(descriptions, ","));
	schema->tables = tables;
	schema->objects = read_objects(target, db, json);
	schema->names = db_value(db,
							 "SELECT coalesce(json_agg(t), '[]')"
							 " FROM json_to_recordset($1) AS t (schema text, \"table\" text)",
							 json);
	return schema;
}

/* The arguments and the result of read_in_snapshot(). */
typedef struct SnapshotRead
{
	PgTarget *target;
	const Snapshot *snapshot;
	Schema *schema;
} SnapshotRead;

/* For snapshot_run(). */
static void
read_in_snapshot(void *arg)
{
	SnapshotRead *read = arg;

	read->schema = schema_read(read->target, read->snapshot->db, read->snapshot->tables);
}

/* Reads the source's objects as of a snapshot.  A failure that later DDL caused is transient. */
Schema *
schema_read_snapshot(PgTarget *target, const Snapshot *snapshot)
{
	SnapshotRead read = {target, snapshot};

	snapshot_run(snapshot, read_in_snapshot, &read);
	return read.schema;
}

/* Adds a Part. */
static void
add_part(List *parts, const char *key, Item item)
{
	Part *part = pool_alloc(sizeof(Part));

	*part = (Part){key, parts->count, item};
	list_append(parts, part);
}

/* Adds a Part for each stored Record.  One whose table is gone has none. */
static void
add_records(const PgTarget *target, List *parts)
{
	PGresult *result = db_query(
		target->db,
		"SELECT json_build_array(kind, nspname, relname, name)::text AS key, o.*"
		" FROM filterdecode_copy.objects o LEFT JOIN pg_class c ON c.oid = relation"
		" LEFT JOIN pg_namespace n ON n.oid = relnamespace WHERE relation IS NULL OR c.oid IS NOT NULL");

	for (int row = 0; row < PQntuples(result); row++)
	{
		Record *record = pool_alloc(sizeof(Record));

		*record = (Record){db_field(result, row, "key"),
						   db_field(result, row, "source_definition"),
						   db_field(result, row, "target_definition"),
						   db_field(result, row, "left_out"),
						   db_field_is_true(result, row, "is_untrue")};
		add_part(parts, record->key, (Item){.record = record});
	}
}

/* For qsort(). */
static int
compare_keys(const void *a, const void *b)
{
	const Part *first = *(Part *const *) a;
	const Part *second = *(Part *const *) b;
	int order = strcmp(first->key, second->key);

	return order != 0 ? order : first->order - second->order;
}

/* For qsort(): the order of objects.sql, in which objects can be created. */
static int
compare_ranks(const void *a, const void *b)
{
	const Part *first = *(Part *const *) a;
	const Part *second = *(Part *const *) b;
	int order = item_object(&first->item)->rank - item_object(&second->item)->rank;

	return order != 0 ? order : first->order - second->order;
}

/* Adds the target's objects to Parts, and merges those with one key into Items. */
static List
merge_with_target(PgTarget *target, const Schema *schema, List parts)
{
	List merged = {0};
	List items = {0};

	foreach (const Object, object, read_objects(target, target->db, schema->names))
		add_part(&parts, object->key, (Item){.have = object});
	add_records(target, &parts);
	qsort(parts.items, parts.count, sizeof(Part *), compare_keys);

	for (int i = 0; i < parts.count;)
	{
		Part *first = parts.items[i];

		for (i++; i < parts.count && strcmp(((Part *) parts.items[i])->key, first->key) == 0; i++)
		{
			const Item *more = &((Part *) parts.items[i])->item;

			first->item.have = more->have ? more->have : first->item.have;
			first->item.record = more->record ? more->record : first->item.record;
		}
		if (item_object(&first->item) != NULL)
			list_append(&merged, first);
	}
	qsort(merged.items, merged.count, sizeof(Part *), compare_ranks);
	foreach (Part, part, merged)
		list_append(&items, &part->item);
	return items;
}

/* An Item for each object of the source or of the target, in the order of creation. */
List
schema_compare(PgTarget *target, const Schema *schema)
{
	List parts = {0};

	foreach (const Object, object, schema->objects)
		add_part(&parts, object->key, (Item){.wanted = object});
	return merge_with_target(target, schema, parts);
}

/* Reads the target again, since one statement can create or drop many objects. */
void
schema_compare_again(PgTarget *target, const Schema *schema, List *items)
{
	List parts = {0};

	foreach (Item, item, *items)
	{
		item->have = NULL;
		item->record = NULL;
		if (item->wanted != NULL)
			add_part(&parts, item->wanted->key, *item);
	}
	*items = merge_with_target(target, schema, parts);
}

/* Has the target the object as the source has it? */
bool
item_is_in_step(const Item *item)
{
	return item->wanted != NULL && item->have != NULL &&
		   (text_equal(item->wanted->definition, item->have->definition) ||
			(item->record != NULL &&
			 text_equal(item->wanted->definition, item->record->source_definition) &&
			 text_equal(item->have->definition, item->record->target_definition)));
}

/* Names an object in a message. */
char *
object_label(const Object *object)
{
	char *name = pool_strdup(object->name);
	char *end = name;

	if (object->table.name != NULL)
		return pool_printf("%s \"%s\" of %s", object->kind, name, name_label(object->table));
	for (const char *c = object->name; *c != '\0'; c++)
		if (*c != '"')
			*end++ = *c;
	*end = '\0';
	return pool_printf("%s %s", object->kind, name);
}

/* How a view, function or trigger has come to differ since the first copy, or NULL. */
static const char *
difference(const Item *item)
{
	const Record *record = item->record;

	if (item_object(item)->follows || item_is_in_step(item))
		return NULL;
	if (item->wanted == NULL)
		return record != NULL ? "is gone from the source" : NULL;
	if (item->have != NULL)
		return "differs from the source's";
	return record != NULL && record->left_out != NULL ? NULL : "is missing on the target";
}

/* Lists the objects that come only with the first copy, and have come to differ. */
void
schema_report_differences(PgTarget *target, const Schema *schema)
{
	foreach (const Item, item, schema_compare(target, schema))
		if (difference(item) != NULL)
			printf("%s %s\n", object_label(item_object(item)), difference(item));
}

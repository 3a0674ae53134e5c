/*
 * types.c
 *		Gives the target the enums, domains and composite types that its tables need.
 *
 * A type is described again on each connection, so a description that is true
 * already changes nothing.  A type that cannot be altered to fit is put aside, a
 * new one takes its name, and the tables that use it are repaired.
 */
#include "postgres_fe.h"

#include "base/queries.h"
#include "base/quote.h"
#include "postgres/layout.h"
#include "postgres/stale.h"
#include "postgres/types.h"

/* A type on its way from what the target has to what the source describes. */
typedef struct TypeChange
{
	PgTarget *target;
	const Json *wanted;
	QualifiedName name;
	const Json *have; /* see type.sql */
} TypeChange;

/* The name in a description, or in its "was". */
static QualifiedName
type_name(const Json *json)
{
	return (QualifiedName){json_text(json, "schema"), json_text(json, "name")};
}

/* The target's type of that name, or NULL. */
static const Json *
find_type(const PgTarget *target, QualifiedName name)
{
	return json_parse_copy(db_value(target->db, type_sql, name.schema, name.name));
}

/* Gives up a type that does not fit, which the target refuses no more clearly by itself. */
static void
require_fit(bool fits)
{
	if (!fits)
		fail(.message = "the type cannot be altered to fit", .sqlstate = "42804");
}

/* Gives a type another name and schema. */
static void
move_type(PgTarget *target, const Json *have, QualifiedName from, QualifiedName to)
{
	const char *interim = quote_name(pool_printf("filterdecode_type_%s", json_text(have, "oid")));

	pg_target_begin_migration(target);
	layout_create_schema(target, to.schema);
	db_exec(target->db, "ALTER TYPE %s RENAME TO %s", name_quoted(from), interim);
	db_exec(target->db,
			"ALTER TYPE %s.%s SET SCHEMA %s",
			quote_name(from.schema),
			interim,
			quote_name(to.schema));
	db_exec(target->db,
			"ALTER TYPE %s.%s RENAME TO %s",
			quote_name(to.schema),
			interim,
			quote_name(to.name));
	table_cache_invalidate(target);
}

/* Moves a type into the program's own schema, with which it will be dropped. */
static void
put_aside(PgTarget *target, const Json *have, QualifiedName name)
{
	foreach_json (user, json_member(have, "users"))
		stale_mark(target,
				   name_of_copy(user),
				   NULL,
				   pool_printf("type %s has changed", name_label(name)));
	move_type(target,
			  have,
			  name,
			  (QualifiedName){"filterdecode_copy",
							  pool_printf("old_type_%s", json_text(have, "oid"))});
}

/* An attribute as CREATE TYPE and ALTER TYPE have it. */
static char *
attribute_definition(const Json *attribute)
{
	return pool_printf("%s %s",
					   quote_name(json_text(attribute, "name")),
					   json_text(attribute, "type"));
}

/* The statement that creates a type. */
static const char *
creation(const Json *wanted)
{
	const char *name = name_quoted(type_name(wanted));
	const char *kind = json_text(wanted, "kind");
	List members = {0};

	if (json_member(wanted, "statement") != NULL)
		return json_text(wanted, "statement");
	if (strcmp(kind, "domain") == 0)
		return pool_printf("CREATE DOMAIN %s AS %s", name, json_text(wanted, "base"));
	foreach_json (label, json_member(wanted, "labels"))
		list_append(&members, quote_literal(label->text));
	foreach_json (attribute, json_member(wanted, "attributes"))
		list_append(&members, attribute_definition(attribute));
	return pool_printf("CREATE TYPE %s AS %s(%s)",
					   name,
					   strcmp(kind, "enum") == 0 ? "ENUM " : "",
					   list_join(members, ", "));
}

/* The name that a label or an attribute had before the event's renames, or NULL if it is new. */
static const char *
former_name(const Json *wanted, const char *name)
{
	const char *former = name;

	foreach_json (rename, json_member(wanted, "renamed"))
	{
		if (text_equal(json_text(rename, "to"), name))
			return json_text(rename, "from");
		if (text_equal(json_text(rename, "from"), name))
			former = NULL;
	}
	return former;
}

/* Applies the event's renames, by way of other names, since members may exchange theirs. */
static void
rename_members(const TypeChange *change, const char *member, char *(*quote)(const char *) )
{
	const char *alter = pool_printf("ALTER TYPE %s RENAME %s", name_quoted(change->name), member);
	StringInfo away = pool_string();
	StringInfo back = pool_string();

	foreach_json (rename, json_member(change->wanted, "renamed"))
	{
		const char *interim = quote(pool_printf("filterdecode_renaming_%d", away->len));

		appendStringInfo(away, "%s %s TO %s;", alter, quote(json_text(rename, "from")), interim);
		appendStringInfo(back, "%s %s TO %s;", alter, interim, quote(json_text(rename, "to")));
	}
	db_exec(change->target->db, "%s%s", away->data, back->data);
}

/*
 * Adds a label before another, or last.  A label cannot be used until it is
 * committed, so the second connection adds it; if the rows then roll back, it does
 * no harm.  That fails if the open transaction has made or changed the type.
 */
static void
add_label(const TypeChange *change, const char *label, const char *before)
{
	Db *side = pg_target_side(change->target);
	const char *name = db_value(side,
								"SELECT oid::regtype FROM pg_type WHERE oid = $1",
								json_text(change->have, "oid"));
	bool is_locked = db_is_true(side,
								"SELECT true FROM pg_locks WHERE classid = 'pg_type'::regclass"
								" AND objid = $1 AND mode <> 'AccessShareLock' AND pid = $2",
								json_text(change->have, "oid"),
								pool_printf("%d", PQbackendPID(change->target->db->conn)));

	require_fit(name != NULL && !is_locked);
	db_exec(side,
			"SET LOCAL lock_timeout = '10s'; ALTER TYPE %s ADD VALUE %s %s",
			name,
			quote_literal(label),
			before ? pool_printf("BEFORE %s", quote_literal(before)) : "");
}

/* Has the source's enum of that name these labels now? */
static bool
source_has_labels(const TypeChange *change, List labels)
{
	return db_is_true(change->target->source->db,
					  "SELECT array_agg(enumlabel) @> $3 FROM pg_enum"
					  " JOIN pg_type t ON t.oid = enumtypid JOIN pg_namespace n"
					  " ON n.oid = typnamespace WHERE (nspname, typname) = ($1, $2)",
					  change->name.schema,
					  change->name.name,
					  array_text(labels));
}

/*
 * Alters an enum.  Labels that only the target has are left if they are yet to come, as an
 * earlier session may have added them.  Otherwise the source has made the type anew.
 */
static void
alter_enum(const TypeChange *change)
{
	List labels = json_texts(json_member(change->wanted, "labels"));
	List have = json_texts(json_member(change->have, "labels"));
	const char *following = NULL;
	int place = have.count;
	List kept = {0};
	List surplus = {0};

	for (int i = labels.count - 1; i >= 0; i--)
	{
		const char *former = former_name(change->wanted, labels.items[i]);

		require_fit(former != NULL);
		if (list_has_text(have, former))
		{
			while (--place >= 0 && strcmp(have.items[place], former) != 0)
				continue;
			require_fit(place >= 0);
			list_append(&kept, former);
		}
		else
			add_label(change, former, following);
		following = former;
	}
	foreach (const char, label, have)
		if (!list_has_text(kept, label))
			list_append(&surplus, label);
	require_fit(surplus.count == 0 ||
				(json_member(change->have, "users") != NULL && source_has_labels(change, surplus)));
	rename_members(change, "VALUE", quote_literal);
}

/* Alters a composite type.  Attributes can be renamed, added at the end, and dropped. */
static void
alter_composite(const TypeChange *change)
{
	const Json *attribute = json_first(json_member(change->wanted, "attributes"));
	const char *alter = pool_printf("ALTER TYPE %s", name_quoted(change->name));
	Db *db = change->target->db;
	bool has_dropped = false;

	foreach_json (old, json_member(change->have, "attributes"))
	{
		const char *name = json_text(old, "name");

		if (attribute != NULL &&
			text_equal(name, former_name(change->wanted, json_text(attribute, "name"))))
		{
			require_fit(text_equal(json_text(old, "type"), json_text(attribute, "type")));
			attribute = attribute->next;
			continue;
		}
		db_exec(db, "%s DROP ATTRIBUTE %s", alter, quote_name(name));
		has_dropped = true;
	}

	/* That could also be a rename which was never announced. */
	require_fit(!has_dropped || attribute == NULL);
	rename_members(change, "ATTRIBUTE", quote_name);
	for (; attribute != NULL; attribute = attribute->next)
		db_exec(db, "%s ADD ATTRIBUTE %s", alter, attribute_definition(attribute));
}

/* For db_attempt(). */
static void
alter_type(void *arg)
{
	const TypeChange *change = arg;
	const char *kind = json_text(change->wanted, "kind");

	require_fit(text_equal(kind, json_text(change->have, "kind")) &&
				text_equal(json_text(change->wanted, "base"), json_text(change->have, "base")));
	if (strcmp(kind, "enum") == 0)
		alter_enum(change);
	else if (strcmp(kind, "composite") == 0)
		alter_composite(change);
}

/* Is it a type that is not ours to change: a table's, an extension's or another role's? */
static bool
is_fixed(const Json *have)
{
	return json_is_true(have, "is_foreign") || text_equal(json_text(have, "kind"), "relation");
}

/* Follows the rename of a type. */
static void
rename_type(PgTarget *target, QualifiedName from, QualifiedName to)
{
	const Json *have = find_type(target, from);
	const Json *in_the_way = find_type(target, to);

	if (have == NULL || is_fixed(have) || (in_the_way != NULL && is_fixed(in_the_way)))
		return;
	if (in_the_way != NULL)
		put_aside(target, in_the_way, to);
	move_type(target, have, from, to);
}

/* Makes the target's type as described.  Returns false, with a failure, if it cannot be created. */
static bool
make_type(PgTarget *target, const Json *wanted)
{
	TypeChange change = {target, wanted, type_name(wanted)};

	pg_target_begin(target);
	if (json_member(wanted, "was") != NULL)
		rename_type(target, type_name(json_member(wanted, "was")), change.name);
	if (json_member(wanted, "renamed") != NULL)
		pg_target_begin_migration(target);
	if ((change.have = find_type(target, change.name)) != NULL)
	{
		if (is_fixed(change.have) || db_attempt(target->db, alter_type, &change))
			return true;
		put_aside(target, change.have, change.name);
	}
	pg_target_begin_migration(target);
	layout_create_schema(target, change.name.schema);
	return db_try(target->db, creation(wanted));
}

/* Applies a "type" event.  If the type cannot be made, the table that needs it will be repaired. */
void
types_apply(PgTarget *target, const Json *wanted)
{
	(void) make_type(target, wanted);
}

/* Gives the target the types of these SourceTables, as the snapshot has them. */
void
types_prepare(PgTarget *target, const Snapshot *snapshot, List tables)
{
	List oids = {0};

	foreach (const SourceTable, table, tables)
		foreach_json (type,
					  describe_is_copied(table) ? json_member(table->description, "types") : NULL)
			list_append(&oids, type->text);
	foreach (const char, text, db_column(snapshot->db, types_sql, array_text(oids)))
	{
		const Json *wanted = json_parse_copy(text);

		if (make_type(target, wanted))
			continue;
		if (json_member(wanted, "statement") != NULL)
			failure.hint = pool_printf(
				"Run this on the target as a superuser, and then the command again:\n%s;",
				json_text(wanted, "statement"));
		failure_raise(&failure);
	}
}

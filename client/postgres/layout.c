/*
 * layout.c
 *		Creates, drops and renames the target's tables, and puts them into their hierarchies.
 *
 * A table is made from a description: a "schema" event, or a row of describe.sql.
 * It gets only its columns here.  sync.c adds the rest.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/queries.h"
#include "base/quote.h"
#include "postgres/columns.h"
#include "postgres/constraints.h"
#include "postgres/layout.h"

/* Creates a schema, unless it exists. */
void
layout_create_schema(PgTarget *target, const char *schema)
{
	if (!db_is_true(target->db, "SELECT true FROM pg_namespace WHERE nspname = $1", schema))
		db_exec(target->db, "CREATE SCHEMA %s", quote_name(schema));
}

/* Frees a name for a table.  A view, sequence or type that has it is gone from the source. */
static void
free_name(PgTarget *target, QualifiedName name)
{
	const Table *table = table_find(target, name);
	const char *kind;

	if (table != NULL)
		layout_drop(target, table);
	layout_create_schema(target, name.schema);
	kind = db_value(
		target->db,
		"SELECT CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW'"
		" WHEN 'S' THEN 'SEQUENCE' WHEN 'i' THEN 'INDEX' WHEN 'c' THEN 'TYPE' END"
		" FROM pg_class WHERE oid = to_regclass($1) UNION ALL"
		" SELECT 'TYPE' FROM pg_type WHERE oid = to_regtype($1) AND typtype IN ('d', 'e', 'r')",
		name_quoted(name));
	if (kind != NULL)
		db_exec(target->db, "DROP %s %s CASCADE", kind, name_quoted(name));
}

/* The columns of CREATE TABLE.  Without "in_full", they lack what the target may not have. */
static char *
column_definitions(const PgTarget *target, const Json *description, bool in_full)
{
	List definitions = {0};

	foreach_json (column, json_member(description, "columns"))
	{
		const char *collation = in_full ? json_text(column, "collation") : NULL;
		const char *generated = in_full ? json_text(column, "generated") : NULL;

		if (generated != NULL && PQserverVersion(target->db->conn) < 180000 &&
			strcmp(strrchr(generated, ' '), " VIRTUAL") == 0)
			generated = NULL;
		list_append(&definitions,
					pool_printf("%s %s%s%s%s",
								quote_name(json_text(column, "name")),
								json_text(column, "type"),
								collation ? pool_printf(" COLLATE %s", collation) : "",
								generated ? pool_printf(" GENERATED ALWAYS AS %s", generated) : "",
								json_is_true(column, "not_null") ? " NOT NULL" : ""));
	}
	return list_join(definitions, ", ");
}

/*
 * The table that the description calls its parent, if a partition of it would have these
 * columns.
 */
static const Table *
parent_alike(PgTarget *target, const Json *description)
{
	const Json *parent_name = json_member(description, "partition_of");
	const Table *parent = parent_name ? table_find(target, name_of_copy(parent_name)) : NULL;
	bool tells_generation = json_member(description, "generated") != NULL;
	int count = 0;

	if (parent == NULL)
		return NULL;
	foreach_json (json, json_member(description, "columns"))
	{
		const Column *column = &parent->columns[count];

		if (count++ == parent->ncolumns || !text_equal(column->name, json_text(json, "name")) ||
			!text_equal(column->type, json_text(json, "type")) ||
			(tells_generation && !text_equal(column->generated, json_text(json, "generated"))))
			return NULL;
	}
	return count == parent->ncolumns ? parent : NULL;
}

/*
 * Creates an empty table, in place of any of the copy's with that name.  It may be left
 * unattached.
 */
Table *
layout_create(PgTarget *target, QualifiedName name, const Json *description)
{
	const char *key = json_text(description, "partition_by");
	const char *start = pool_printf("CREATE TABLE %s", name_quoted(name));
	const char *end = key ? pool_printf("PARTITION BY %s", key) : "";
	const Table *parent;

	free_name(target, name);
	parent = parent_alike(target, description);
	if ((parent == NULL || !db_try(target->db,
								   pool_printf("%s PARTITION OF %s %s %s",
											   start,
											   parent->quoted,
											   json_text(description, "bound"),
											   end))) &&
		!db_try(target->db,
				pool_printf("%s (%s) %s",
							start,
							column_definitions(target, description, true),
							end)))
		db_exec(target->db,
				"%s (%s) %s",
				start,
				column_definitions(target, description, false),
				end);
	db_query(target->db, "INSERT INTO filterdecode_copy.tables VALUES ($1)", name_quoted(name));
	table_cache_invalidate(target);
	return table_find(target, name);
}

/* Drops a table and what depends on it, but no other table. */
void
layout_drop(PgTarget *target, const Table *table)
{
	foreach (const QualifiedName, partition, table_partitions(target, table))
		(void) layout_detach(target, table_find(target, *partition));
	(void) layout_disinherit(target, table);
	db_query(target->db,
			 "DELETE FROM filterdecode_copy.tables WHERE relation = $1::oid",
			 table->oid);
	db_exec(target->db, "DROP TABLE %s CASCADE", table->quoted);
	table_cache_invalidate(target);
}

/* Gives a table another name or schema. */
Table *
layout_rename(PgTarget *target, const Table *table, QualifiedName name)
{
	const char *interim = quote_name(pool_printf("filterdecode_moving_%s", table->oid));

	free_name(target, name);
	db_exec(target->db, "ALTER TABLE %s RENAME TO %s", table->quoted, interim);
	db_exec(target->db,
			"ALTER TABLE %s.%s SET SCHEMA %s",
			quote_name(table->name.schema),
			interim,
			quote_name(name.schema));
	db_exec(target->db,
			"ALTER TABLE %s.%s RENAME TO %s",
			quote_name(name.schema),
			interim,
			quote_name(name.name));
	table_cache_invalidate(target);
	return table_find(target, name);
}

/* Has the table the parent and the bound of the description, or like it none? */
bool
layout_is_placed(const Table *table, const Json *description)
{
	return name_equal(name_of_copy(json_member(table->description, "partition_of")),
					  name_of_copy(json_member(description, "partition_of"))) &&
		   text_equal(json_text(table->description, "bound"), json_text(description, "bound"));
}

/* Detaches a table if it is a partition. */
Table *
layout_detach(PgTarget *target, Table *table)
{
	const Json *parent = json_member(table->description, "partition_of");
	const char *detach;

	if (parent == NULL)
		return table;
	detach = pool_printf("ALTER TABLE %s DETACH PARTITION %s",
						 name_quoted(name_of_copy(parent)),
						 table->quoted);
	constraints_claim_all(target, table);
	if (!db_try(target->db, detach))
	{
		/* Rows refer to its rows.  sync.c brings back the foreign keys that still hold. */
		List drops = db_column(
			target->db,
			"SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)"
			" FROM pg_constraint WHERE conparentid = 0 AND confrelid <> $1"
			" AND confrelid IN (SELECT pg_partition_ancestors($1::oid))",
			table->oid);

		db_exec(target->db, "%s; %s", list_join(drops, "; "), detach);
	}
	table_cache_invalidate(target);
	return table_find(target, table->name);
}

/* Gives a table the place that the description has.  If that fails, it is left on its own. */
bool
layout_place(PgTarget *target, Table *table, const Json *description)
{
	const Json *parent = json_member(description, "partition_of");
	const char *quoted_parent;
	List statements;

	if (layout_is_placed(table, description))
		return true;
	table = layout_detach(target, table);
	if (parent == NULL)
		return true;

	quoted_parent = name_quoted(name_of_copy(parent));
	statements = db_column(target->db, attach_sql, table->quoted, quoted_parent);
	list_append(&statements,
				pool_printf("ALTER TABLE %s ATTACH PARTITION %s %s",
							quoted_parent,
							table->quoted,
							json_text(description, "bound")));
	table_cache_invalidate(target);
	return db_try(target->db, list_join(statements, "; "));
}

/*
 * The partitioned table that the source describes.  One that differs is made anew: it has
 * no rows.
 */
static Table *
ensure_parent(PgTarget *target, const SourceTable *wanted)
{
	Table *table = table_find(target, wanted->name);

	if (table != NULL &&
		text_equal(json_text(table->description, "partition_by"),
				   json_text(wanted->description, "partition_by")) &&
		!columns_differ(table, json_member(wanted->description, "columns"), COLUMNS_BY_NAME))
		return table;
	return layout_create(target, wanted->name, wanted->description);
}

/* Makes the partitioned tables among these SourceTables, and gives each table its place. */
void
layout_arrange(PgTarget *target, List tables)
{
	/* A bound that has passed to another table must be free before that is attached. */
	foreach (const SourceTable, wanted, tables)
	{
		Table *table = table_find(target, wanted->name);

		if (describe_is_copied(wanted) && table != NULL &&
			!layout_is_placed(table, wanted->description))
			(void) layout_detach(target, table);
	}
	foreach (const SourceTable, wanted, tables)
	{
		Table *table;

		if (!describe_is_copied(wanted))
			continue;
		table =
			wanted->is_parent ? ensure_parent(target, wanted) : table_find(target, wanted->name);
		if (table != NULL && !layout_place(target, table, wanted->description))
			pg_log_warning("could not attach partition %s: %s",
						   name_label(wanted->name),
						   failure.message);
	}
}

/*
 * Takes a table out of any inheritance, so that its columns can change on their
 * own.  Returns the links, each as the OIDs of a child and then a parent.
 */
List
layout_disinherit(PgTarget *target, const Table *table)
{
	PGresult *result = db_query(
		target->db,
		"SELECT inhrelid, inhparent, format('ALTER TABLE %s NO INHERIT %s', inhrelid::regclass,"
		" inhparent::regclass) FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid"
		" WHERE $1 IN (inhrelid, inhparent) AND NOT relispartition ORDER BY inhseqno",
		table->oid);
	List links = {0};

	for (int row = 0; row < PQntuples(result); row++)
	{
		db_exec(target->db, "%s", PQgetvalue(result, row, 2));
		list_append(&links, PQgetvalue(result, row, 0));
		list_append(&links, PQgetvalue(result, row, 1));
	}
	return links;
}

/* Restores those links that still can be.  sync.c sees to the others. */
void
layout_reinherit(PgTarget *target, List links)
{
	for (int i = 0; i < links.count; i += 2)
	{
		const char *sql = db_value(target->db,
								   "SELECT format('ALTER TABLE %s INHERIT %s', c.oid::regclass,"
								   " p.oid::regclass) FROM pg_class c, pg_class p"
								   " WHERE c.oid = $1 AND p.oid = $2",
								   links.items[i],
								   links.items[i + 1]);

		if (sql != NULL)
			(void) db_try(target->db, sql);
	}
}

/*
 * columns.c
 *		Gives a table of the target the columns of a description.
 *
 * Views, triggers and the like that are in the way are dropped.  The source has
 * had to drop them too, and sync.c brings back those that it has made again.
 */
#include "postgres_fe.h"

#include "base/queries.h"
#include "base/quote.h"
#include "postgres/columns.h"
#include "postgres/constraints.h"
#include "postgres/generated.h"

/* The number of the table's column that a described one comes from, or -1. */
static int
origin(const Table *table, const Json *column, ColumnMatch match)
{
	const char *name = json_text(column, match == COLUMNS_BY_NAME ? "name" : "was");

	return name ? table_column_number(table, name) : -1;
}

/* Would columns_change() do anything? */
bool
columns_differ(const Table *table, const Json *columns, ColumnMatch match)
{
	int count = 0;

	foreach_json (column, columns)
	{
		int number = origin(table, column, match);

		if (number < 0 || !text_equal(table->columns[number].name, json_text(column, "name")) ||
			!text_equal(table->columns[number].type, json_text(column, "type")))
			return true;
		count++;
	}
	return count != table->ncolumns;
}

/*
 * A column to which an event gives other values, as under a new mask, or NULL.  This
 * finds only one that would lose its place if it were dropped and added again.
 */
const char *
columns_find_refilled(const Table *table, const Json *columns)
{
	const char *refilled = NULL;

	foreach_json (column, columns)
	{
		if (json_member(column, "was") != NULL && refilled != NULL)
			return refilled;
		if (json_member(column, "was") == NULL && origin(table, column, COLUMNS_BY_NAME) >= 0)
			refilled = json_text(column, "name");
	}
	return NULL;
}

/* For each of the table's columns, the described one that it becomes, or NULL. */
static const Json **
find_successors(const Table *table, const Json *columns, ColumnMatch match)
{
	const Json **successors = pool_alloc(table->ncolumns * sizeof(Json *));

	foreach_json (column, columns)
	{
		int number = origin(table, column, match);

		if (number < 0 ? json_member(column, "was") != NULL : successors[number] != NULL)
			fail(.message = pool_printf("column \"%s\" cannot take its values from the target's",
										json_text(column, "name")),
				 .sqlstate = "42703");
		if (number >= 0)
			successors[number] = column;
	}
	return successors;
}

/* Drops the generated columns, or else the ordinary ones, that have no successor. */
static void
drop_columns(PgTarget *target, const Table *table, const Json **successors, bool generated)
{
	for (int i = 0; i < table->ncolumns; i++)
	{
		const Column *column = &table->columns[i];

		if (successors[i] != NULL || (column->generated != NULL) != generated)
			continue;
		generated_release(target, table, column->name);
		db_exec(target->db, "ALTER TABLE %s DROP %s CASCADE", table->quoted, column->quoted);
	}
}

/* Drops what keeps a column from changing its type.  See dependents.sql. */
static void
drop_dependents(PgTarget *target, const Table *table, const Column *column, bool with_indexes)
{
	List statements =
		db_column(target->db, dependents_sql, table->oid, column->name, with_indexes ? "t" : "f");

	db_exec(target->db, "%s", list_join(statements, "; "));
}

/* Changes a column's type.  If its values cannot be cast, empties the table and returns false. */
static bool
retype_column(PgTarget *target, const Table *table, const Column *column, const char *type)
{
	const char *alter = pool_printf("ALTER TABLE %s ALTER %s", table->quoted, column->quoted);

	generated_release(target, table, column->name);
	if (column->generated != NULL)
		generated_make_ordinary(target, table, column->name);
	drop_dependents(target, table, column, false);
	if (!column->is_identity)
		db_exec(target->db, "%s DROP DEFAULT", alter);
	if (db_try(target->db,
			   pool_printf("%s TYPE %s USING %s::%s", alter, type, column->quoted, type)))
		return true;

	drop_dependents(target, table, column, true);
	db_exec(target->db,
			"DELETE FROM %s; %s DROP IDENTITY IF EXISTS; %s TYPE %s USING NULL",
			table->from,
			alter,
			alter,
			type);
	return false;
}

/* Renames columns, by way of other names, since they may exchange theirs. */
static void
rename_columns(PgTarget *target, const Table *table, const Json **successors)
{
	StringInfo away = pool_string();
	StringInfo back = pool_string();

	for (int i = 0; i < table->ncolumns; i++)
	{
		const char *name = json_text(successors[i], "name");

		if (name == NULL || strcmp(name, table->columns[i].name) == 0)
			continue;
		appendStringInfo(away,
						 "ALTER TABLE %s RENAME %s TO filterdecode_renaming_%d;",
						 table->quoted,
						 table->columns[i].quoted,
						 i);
		appendStringInfo(back,
						 "ALTER TABLE %s RENAME filterdecode_renaming_%d TO %s;",
						 table->quoted,
						 i,
						 quote_name(name));
	}
	db_exec(target->db, "%s%s", away->data, back->data);
}

/* Adds a column.  A default that is dropped again fills it without rewriting the table. */
static void
add_column(PgTarget *target, const Table *table, const Json *column)
{
	const char *name = quote_name(json_text(column, "name"));

	constraints_exec(
		target,
		pool_printf("ALTER TABLE %s ADD %s %s DEFAULT %s; ALTER TABLE %s ALTER %s DROP DEFAULT",
					table->quoted,
					name,
					json_text(column, "type"),
					quote_literal(json_text(column, "fill")),
					table->quoted,
					name));
}

/*
 * Changes the columns of a table that is no partition and has no part in any
 * inheritance.  Returns false if its rows had to be given up.
 */
bool
columns_change(PgTarget *target, const Table *table, const Json *columns, ColumnMatch match)
{
	const Json **successors = find_successors(table, columns, match);
	bool has_rows = true;

	drop_columns(target, table, successors, true);
	drop_columns(target, table, successors, false);
	for (int i = 0; i < table->ncolumns; i++)
	{
		const char *type = json_text(successors[i], "type");

		if (type != NULL && strcmp(type, table->columns[i].type) != 0)
			has_rows &= retype_column(target, table, &table->columns[i], type);
	}
	rename_columns(target, table, successors);
	foreach_json (column, columns)
		if (origin(table, column, match) < 0)
			add_column(target, table, column);
	table_cache_invalidate(target);
	return has_rows;
}

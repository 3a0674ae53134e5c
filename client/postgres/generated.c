/*
 * generated.c
 *		Keeps the target's generated columns computing what the source's do.
 *
 * The stream has their values, but the target cannot be given them, and computes
 * its own.  Where that may have gone wrong, the column becomes an ordinary one
 * and the table is repaired.  A column that the stream adds starts as an ordinary one.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/quote.h"
#include "postgres/generated.h"
#include "postgres/stale.h"

/* Makes a generated column an ordinary one, in a table that is no partition. */
void
generated_make_ordinary(PgTarget *target, const Table *table, const char *column)
{
	const char *name = quote_name(column);
	const char *type = table->columns[table_column_number(table, column)].type;

	foreach (const QualifiedName, leaf, table_family(target, table))
		stale_mark(target, *leaf, NULL, pool_printf("generated column \"%s\" has changed", column));

	/* A virtual column has no values to keep. */
	if (!db_try(target->db,
				pool_printf("ALTER TABLE %s ALTER %s DROP EXPRESSION IF EXISTS",
							table->quoted,
							name)))
		db_exec(target->db,
				"ALTER TABLE %s DROP %s CASCADE, ADD %s %s",
				table->quoted,
				name,
				name,
				type);
	table_cache_invalidate(target);
}

/* Does so for those that are computed from a column which is to be dropped or retyped. */
void
generated_release(PgTarget *target, const Table *table, const char *input)
{
	List columns = db_column(
		target->db,
		"SELECT g.attname FROM pg_attribute a JOIN pg_depend ON (refobjid, refobjsubid) = (a.attrelid, a.attnum)"
		" JOIN pg_attrdef e ON (classid, objid) = ('pg_attrdef'::regclass, e.oid)"
		" JOIN pg_attribute g ON (g.attrelid, g.attnum) = (adrelid, adnum)"
		" WHERE a.attrelid = $1 AND a.attname = $2 AND g.attnum <> a.attnum",
		table->oid,
		input);

	foreach (const char, column, columns)
		generated_make_ordinary(target, table, column);
}

/* The arguments and the result of restate(), and the arguments of regenerate(). */
typedef struct Restatement
{
	Db *db;
	const Table *table;
	const Column *column;
	const char *definition;
	const char *result;
} Restatement;

/* Finds out how the target would print a definition, which may not be how the source does. */
static void
restate(void *arg)
{
	Restatement *state = arg;

	db_exec(
		state->db,
		"CREATE TEMP TABLE filterdecode_trial (LIKE %s, filterdecode_trial %s GENERATED ALWAYS AS %s)",
		state->table->quoted,
		state->column->type,
		state->definition);
	state->result =
		db_value(state->db,
				 "SELECT format('(%s)%s', pg_get_expr(adbin, adrelid), $1::text) FROM pg_attrdef"
				 " WHERE adrelid = 'pg_temp.filterdecode_trial'::regclass",
				 strrchr(state->definition, ' '));
	db_exec(state->db, "DROP TABLE pg_temp.filterdecode_trial");
}

/* Is a generated column as the source defines it?  NULL defines an ordinary one. */
static bool
is_defined_as(PgTarget *target, const Table *table, const Column *column, const char *definition)
{
	Restatement state = {target->db, table, column, definition};

	return definition != NULL && (text_equal(column->generated, definition) ||
								  (db_attempt(target->db, restate, &state) &&
								   text_equal(column->generated, state.result)));
}

/*
 * Makes those columns ordinary that the source no longer generates so.  Returns whether
 * any were.
 */
bool
generated_drop_outdated(PgTarget *target, const SourceTable *wanted)
{
	Table *table = table_find(target, wanted->name);
	bool dropped = false;

	foreach_json (json, json_member(wanted->description, "columns"))
	{
		int number = table_column_number(table, json_text(json, "name"));
		const Column *column = number >= 0 ? &table->columns[number] : NULL;

		if (column != NULL && column->generated != NULL &&
			!is_defined_as(target, table, column, json_text(json, "generated")))
		{
			generated_make_ordinary(target, table_root(target, table), column->name);
			dropped = true;
		}
	}
	return dropped;
}

/* Makes all of a table's generated columns ordinary, as one of them computes other values. */
void
generated_drop_all(PgTarget *target, const Table *table)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].generated != NULL)
			generated_make_ordinary(target,
									table_root(target, table_find(target, table->name)),
									table->columns[i].name);
}

/* Has the table a generated column? */
bool
generated_exists(const Table *table)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].generated != NULL)
			return true;
	return false;
}

/* For db_attempt(): adds an ordinary column anew as a generated one, if that keeps its values. */
static void
regenerate(void *arg)
{
	const Restatement *state = arg;
	const Column *column = state->column;
	int expression_length = strrchr(state->definition, ' ') - state->definition;

	if (PQntuples(db_exec(state->db,
						  "SELECT FROM %s WHERE %s::text COLLATE \"C\" IS DISTINCT FROM"
						  " %.*s::%s::text COLLATE \"C\" LIMIT 1",
						  state->table->quoted,
						  column->quoted,
						  expression_length,
						  state->definition,
						  column->type)) > 0)
		fail(.message = "the expression gives other values", .sqlstate = "23514");
	db_exec(state->db,
			"ALTER TABLE %s DROP %s, ADD %s %s GENERATED ALWAYS AS %s",
			state->table->quoted,
			column->quoted,
			column->quoted,
			column->type,
			state->definition);
}

/* Are this described column and all after it generated? */
static bool
is_in_generated_tail(const Json *column)
{
	while (column != NULL && json_member(column, "generated") != NULL)
		column = column->next;
	return column == NULL;
}

/*
 * Makes those columns generated that the source does.  No ALTER TABLE can, so each is
 * added anew, and only where that keeps the columns' order.  Returns whether any were.
 */
bool
generated_add_missing(PgTarget *target, const SourceTable *wanted, bool is_last_chance)
{
	const Table *table = table_find(target, wanted->name);
	bool added = false;

	foreach_json (json, wanted->parent ? NULL : json_member(wanted->description, "columns"))
	{
		const Column *column = &table->columns[table_column_number(table, json_text(json, "name"))];
		const char *definition = json_text(json, "generated");

		if (definition == NULL || column->generated != NULL)
			continue;
		if (is_in_generated_tail(json) &&
			db_attempt(target->db,
					   regenerate,
					   &(Restatement){target->db, table, column, definition}))
			added = true;
		else if (is_last_chance)
			pg_log_info("column \"%s\" of %s has its values, but is not generated as on the source",
						column->name,
						name_label(table->name));
	}
	if (added)
		table_cache_invalidate(target);
	return added;
}

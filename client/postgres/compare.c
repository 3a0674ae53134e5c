/*
 * compare.c
 *		Finds the rows in which a table differs from the snapshot, and corrects them.
 *
 * The snapshot's rows go into a temporary table, and the target compares digests of
 * both sides' text forms.  That needs no key and no equality operator, counts
 * duplicates, and leaves it to one server to print each value.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "postgres/compare.h"
#include "postgres/constraints.h"
#include "postgres/transfer.h"

#define STAGE "pg_temp.filterdecode_stage"
#define DIFFERENCE "pg_temp.filterdecode_difference"

/* How many keys to show of each kind of difference, and how much of each. */
#define SHOWN_KEYS "5"
#define SHOWN_LENGTH "100"

/* The names of the source's columns.  The target of a subscription can have more. */
static List
compared_columns(const Comparison *comparison)
{
	List names = {0};

	foreach_json (column, json_member(comparison->source->description, "columns"))
		list_append(&names, json_text(column, "name"));
	return names;
}

/* The staged rows with the table's names and types, and their ctid, for FROM. */
static const char *
staged_rows(const Comparison *comparison)
{
	const Table *table = comparison->table;
	StringInfo list = pool_string();

	foreach (const char, name, compared_columns(comparison))
	{
		int number = table_column_number(table, name);

		appendStringInfo(list,
						 ", c%d::%s AS %s",
						 number,
						 table->columns[number].base_type,
						 quote_name(name));
	}
	return pool_printf("(SELECT tableoid, ctid%s FROM " STAGE ")", list->data);
}

/* Reads the snapshot's rows from these leaves into the temporary table, inside a transaction. */
void
compare_stage(Comparison *comparison, List leaves)
{
	Db *db = comparison->target->db;
	Transfer transfer = {.snapshot = comparison->snapshot,
						 .from = comparison->snapshot->db,
						 .to = db,
						 .source = comparison->source,
						 .leaves = leaves,
						 .table = comparison->table,
						 .copy = "COPY " STAGE " FROM STDIN",
						 .with_generated = true,
						 .estimate = comparison->estimate};
	List columns = {0};

	for (int i = 0; i < comparison->table->ncolumns; i++)
		list_append(&columns, pool_printf("c%d varchar", i));
	db_exec(db, "CREATE TEMP TABLE " STAGE " (%s)", list_join(columns, ", "));
	transfer_rows(&transfer);
	comparison->rows = transfer.rows;
	table_set_search_path(db, comparison->table, true);
}

/* One side's digests, with identical rows numbered, for FROM. */
static const char *
digests(const Comparison *comparison, const char *rows)
{
	return pool_printf("(SELECT *, row_number() OVER (PARTITION BY digest) AS n FROM"
					   " (SELECT tableoid, ctid, sha256(textsend(ROW(%s)::text)) AS digest"
					   " FROM %s r WHERE %s) d)",
					   quote_names(compared_columns(comparison)),
					   rows,
					   comparison->where ? comparison->where : "true");
}

/* For db_attempt(). */
static void
find_difference(void *arg)
{
	Comparison *comparison = arg;
	PGresult *counts = db_exec(
		comparison->target->db,
		"CREATE TEMP TABLE " DIFFERENCE
		" AS SELECT t.tableoid AS leaf, t.ctid AS surplus, s.ctid AS lacking"
		" FROM %s t FULL JOIN %s s USING (digest, n) WHERE t.ctid IS NULL OR s.ctid IS NULL;"
		"SELECT count(surplus) AS surplus, count(lacking) AS lacking FROM " DIFFERENCE,
		digests(comparison, comparison->table->from),
		digests(comparison, staged_rows(comparison)));

	comparison->surplus = strtoll(db_field(counts, 0, "surplus"), NULL, 10);
	comparison->lacking = strtoll(db_field(counts, 0, "lacking"), NULL, 10);
}

/*
 * Compares the table with the staged rows.  Returns false, with a failure, if they do not
 * fit it.
 */
bool
compare_rows(Comparison *comparison)
{
	while (!db_attempt(comparison->target->db, find_difference, comparison))
		if (!constraints_drop_violated(comparison->target, false))
			return false;
	return true;
}

/* Prints how many rows differ, and the keys of some, or without a key the rows. */
void
compare_print(const Comparison *comparison)
{
	const Json *key = json_member(comparison->source->description, "key");
	List columns = key ? json_texts(key) : compared_columns(comparison);
	const char *names = quote_names(columns);
	PGresult *kinds = db_exec(
		comparison->target->db,
		"WITH sides (key, side) AS ("
		" SELECT ROW(%s)::text, 1 FROM %s t WHERE (tableoid, ctid) IN (SELECT leaf, surplus FROM " DIFFERENCE
		")"
		" UNION ALL SELECT ROW(%s)::text, 2 FROM %s s WHERE ctid IN (SELECT lacking FROM " DIFFERENCE
		")),"
		" keys AS (SELECT key, bit_or(side) AS sides, count(*) FROM sides GROUP BY key),"
		" ranked AS (SELECT *, row_number() OVER (PARTITION BY sides ORDER BY length(key), key) AS n FROM keys)"
		" SELECT (ARRAY['only on the target', 'missing on the target', 'with other values'])[sides] AS kind,"
		" sum(CASE sides WHEN 3 THEN 1 ELSE count END) AS rows, count(*) > " SHOWN_KEYS
		" AS has_more,"
		" string_agg(left(key, " SHOWN_LENGTH "), ', ' ORDER BY n) FILTER (WHERE n <= " SHOWN_KEYS
		") AS keys"
		" FROM ranked GROUP BY sides ORDER BY sides",
		names,
		comparison->table->from,
		names,
		staged_rows(comparison));

	printf("table %s differs\n", name_label(comparison->table->name));
	for (int row = 0; row < PQntuples(kinds); row++)
		printf("  %s %s %s: (%s) = %s%s\n",
			   db_field(kinds, row, "rows"),
			   strcmp(db_field(kinds, row, "rows"), "1") == 0 ? "row" : "rows",
			   db_field(kinds, row, "kind"),
			   list_join(columns, ", "),
			   db_field(kinds, row, "keys"),
			   db_field_is_true(kinds, row, "has_more") ? ", ..." : "");
}

/*
 * Deletes and inserts the rows that differ.  Unlike updates, that cannot clash in a unique
 * index.
 */
void
compare_correct(const Comparison *comparison)
{
	const Table *table = comparison->table;
	List columns = {0};

	foreach (const char, name, compared_columns(comparison))
		if (table->columns[table_column_number(table, name)].generated == NULL)
			list_append(&columns, name);
	if (comparison->surplus > 0)
		db_exec(comparison->target->db,
				"DELETE FROM %s t USING " DIFFERENCE
				" d WHERE t.ctid = d.surplus AND t.tableoid = d.leaf",
				table->from);
	if (comparison->lacking > 0)
		constraints_exec(comparison->target,
						 pool_printf("INSERT INTO %s %s OVERRIDING SYSTEM VALUE SELECT %s FROM %s s"
									 " WHERE ctid IN (SELECT lacking FROM " DIFFERENCE ")",
									 table->quoted,
									 columns.count > 0 ? pool_printf("(%s)", quote_names(columns))
													   : "",
									 quote_names(columns),
									 staged_rows(comparison)));
}

/* After a correction: does the table now equal the staged rows? */
bool
compare_again(const Comparison *comparison)
{
	Comparison again = *comparison;

	db_exec(again.target->db, "DROP TABLE " DIFFERENCE);
	find_difference(&again);
	return again.surplus + again.lacking == 0;
}

/* Drops the temporary tables. */
void
compare_end(const Comparison *comparison)
{
	db_exec(comparison->target->db, "DROP TABLE IF EXISTS " STAGE ", " DIFFERENCE);
	table_set_search_path(comparison->target->db, comparison->table, false);
}

/*
 * statement.c
 *		Statements that make many changes of one kind to a table.
 *
 * The values of each column travel as one array, which the statement unnests as
 * the relation "u" and joins to the table, "t".  The arrays are of varchar, since
 * a cast from that calls a type's input function, where one from text may be a
 * user's function.
 */
#include "postgres_fe.h"

#include "catalog/pg_type_d.h"
#include "port/pg_bswap.h"

#include "postgres/statement.h"

/* With no more deletes than this, a table without a key is searched by one of its columns. */
#define MAX_PROBES 32

/* A statement in the making. */
typedef struct Builder
{
	Statement *statement;
	const Table *table;
	List changes;
	List inputs; /* the select list of "u" */
} Builder;

/* Starts on a statement that must affect one row for each change. */
static Builder
start(const TableBatch *batch, List changes)
{
	Statement *statement = pool_alloc(sizeof(Statement));

	statement->batch = batch;
	statement->rows = changes.count;
	return (Builder){statement, batch->table, changes};
}

/* Appends a number to an array's binary form. */
static inline void
append_int32(StringInfo array, int32 number)
{
	uint32 bytes = pg_hton32(number);

	appendBinaryStringInfoNT(array, (const char *) &bytes, sizeof(bytes));
}

/* Appends an element. */
static inline void
append_value(StringInfo array, Value value)
{
	append_int32(array, Max(value.length, VALUE_NULL));
	if (value.length > 0)
		appendBinaryStringInfoNT(array, value.text, value.length);
}

/* Adds a column to "u", and returns its name.  The caller appends an element for each change. */
static const char *
add_input(Builder *builder, StringInfo *array)
{
	int number = builder->inputs.count + 1;
	const int32 header[] = {1, true, VARCHAROID, builder->changes.count, 1};

	/* The dimensions, whether there are NULLs, the type, the length and the lower bound. */
	*array = pool_string();
	for (size_t i = 0; i < lengthof(header); i++)
		append_int32(*array, header[i]);
	list_append(&builder->statement->arrays, *array);
	list_append(&builder->inputs, pool_printf("unnest($%d) AS c%d", number, number));
	return pool_printf("u.c%d", number);
}

/* Adds a column of the keys to "u", and returns the name. */
static const char *
add_key(Builder *builder, int position)
{
	StringInfo array;
	const char *name = add_input(builder, &array);

	foreach (const Change, change, builder->changes)
		append_value(array, change->key[position]);
	return name;
}

/* Adds a column of the new rows, and returns the expression for its value. */
static const char *
add_values(Builder *builder, int number)
{
	StringInfo array;
	const char *name = add_input(builder, &array);

	foreach (const Change, change, builder->changes)
		append_value(array, change->values[number]);
	return pool_printf("%s::%s", name, builder->table->columns[number].input_type);
}

/* Likewise for an update, which may leave the column unchanged in some rows or all. */
static const char *
add_new_values(Builder *builder, int number)
{
	const char *old = pool_printf("t.%s", builder->table->columns[number].quoted);
	int gaps = 0;
	StringInfo flags;
	const char *flag;

	foreach (const Change, change, builder->changes)
		gaps += change->values[number].length == VALUE_UNCHANGED;
	if (gaps == 0)
		return add_values(builder, number);
	if (gaps == builder->changes.count)
		return old;
	flag = add_input(builder, &flags);
	foreach (const Change, change, builder->changes)
		append_value(flags, (Value){"", change->values[number].length == VALUE_UNCHANGED ? -1 : 0});
	return pool_printf("CASE WHEN %s IS NULL THEN %s ELSE %s END",
					   flag,
					   old,
					   add_values(builder, number));
}

/* Adds the keys, and returns the condition that joins "t" and "u". */
static const char *
add_key_condition(Builder *builder)
{
	const TableBatch *batch = builder->statement->batch;
	List conditions = {0};

	for (int i = 0; i < batch->nkey; i++)
	{
		const Column *column = &builder->table->columns[batch->key[i]];

		list_append(&conditions,
					pool_printf("t.%s::%s %s %s::%s",
								column->quoted,
								column->base_type,
								column->equals,
								add_key(builder, i),
								column->base_type));
	}
	return list_join(conditions, " AND ");
}

/* The relation "u", for FROM, once all its columns are added. */
static const char *
input_relation(Builder *builder)
{
	if (builder->inputs.count == 0)
		return pool_printf("generate_series(1, %d) u", builder->changes.count);
	return pool_printf("(SELECT %s) u", list_join(builder->inputs, ", "));
}

/* The column by which to narrow the search for a few rows without a key, or -1. */
static int
choose_probe(const Builder *builder)
{
	int best = -1;

	for (int i = 0; i < builder->table->ncolumns && builder->changes.count <= MAX_PROBES; i++)
	{
		const Column *column = &builder->table->columns[i];
		bool fits = column->is_simple;

		foreach (const Change, change, builder->changes)
			fits &= change->key[i].text != NULL;
		if (fits && (best < 0 || (column->is_indexed && !builder->table->columns[best].is_indexed)))
			best = i;
	}
	return best;
}

/*
 * Deletes from a table without a key, in one scan.  Rows are compared as text,
 * since some types have no equality and others call 1.0 and 1.00 equal.  Of
 * identical rows only as many go as were deleted.
 */
static Statement *
delete_whole_rows(Builder *builder)
{
	const Table *table = builder->table;
	int probe = choose_probe(builder);
	List stored = {0};
	List given = {0};
	StringInfo counts;
	const char *count;

	for (int i = 0; i < table->ncolumns; i++)
	{
		list_append(&stored, pool_printf("t.%s", table->columns[i].quoted));
		list_append(&given,
					pool_printf("%s::%s", add_key(builder, i), table->columns[i].base_type));
	}
	count = add_input(builder, &counts);
	builder->statement->rows = 0;
	foreach (const Change, change, builder->changes)
	{
		const char *text = pool_printf("%d", change->deletes);

		append_value(counts, (Value){text, strlen(text)});
		builder->statement->rows += change->deletes;
	}
	builder->statement->sql = pool_printf(
		"WITH gone AS MATERIALIZED (SELECT ROW(%s)::text AS image, %s::int AS count FROM %s)"
		" DELETE FROM %s WHERE ctid = ANY (ARRAY(SELECT place FROM ("
		"SELECT t.ctid AS place, gone.count, row_number() OVER (PARTITION BY gone.image COLLATE \"C\") AS n"
		" FROM %s t JOIN gone ON gone.image = ROW(%s)::text %s) found WHERE n <= count))",
		list_join(given, ", "),
		count,
		input_relation(builder),
		table->from,
		table->from,
		list_join(stored, ", "),
		probe < 0 ? ""
				  : pool_printf("WHERE t.%s = ANY ($%d::%s[])",
								table->columns[probe].quoted,
								probe + 1,
								table->columns[probe].base_type));
	return builder->statement;
}

/* Deletes the rows of these Changes. */
Statement *
statement_delete(const TableBatch *batch, List changes)
{
	Builder builder = start(batch, changes);
	const char *condition;

	if (!batch->has_key)
		return delete_whole_rows(&builder);
	condition = add_key_condition(&builder);
	builder.statement->sql = pool_printf("DELETE FROM %s t USING %s WHERE %s",
										 batch->table->from,
										 input_relation(&builder),
										 condition);
	return builder.statement;
}

/* Does an update set that column? */
static bool
is_assigned(const TableBatch *batch, int number)
{
	for (int i = 0; i < batch->nkey && !batch->changes_key; i++)
		if (batch->key[i] == number)
			return false;
	return batch->table->columns[number].generated == NULL;
}

/* Is a plain UPDATE possible?  It needs a column to set, and may set no GENERATED ALWAYS one. */
static bool
can_update_in_place(const TableBatch *batch)
{
	bool has_assignment = false;

	for (int i = 0; i < batch->table->ncolumns; i++)
	{
		if (is_assigned(batch, i) && batch->table->columns[i].is_always_identity)
			return false;
		has_assignment |= is_assigned(batch, i);
	}
	return has_assignment && !batch->table->moves_rows;
}

/*
 * Updates by deleting all the rows and then inserting them.  Rows can so exchange
 * unique values, which one after the other they could not.
 */
static Statement *
update_by_moving(Builder *builder, const char *condition)
{
	const Table *table = builder->table;
	List values = {0};

	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].generated == NULL)
			list_append(&values, pool_printf("%s AS c%d", add_new_values(builder, i), i));
	builder->statement->sql =
		pool_printf("WITH moved AS (DELETE FROM %s t USING %s WHERE %s RETURNING %s)"
					" INSERT INTO %s %s OVERRIDING SYSTEM VALUE"
					" SELECT * FROM moved WHERE (SELECT count(*) FROM moved) > 0",
					table->from,
					input_relation(builder),
					condition,
					list_join(values, ", "),
					table->quoted,
					table_writable_columns(table));
	return builder->statement;
}

/* Updates the rows of these Changes. */
Statement *
statement_update(const TableBatch *batch, List changes)
{
	const Table *table = batch->table;
	Builder builder = start(batch, changes);
	const char *condition = add_key_condition(&builder);
	List assignments = {0};

	Assert(batch->has_key);
	if (!can_update_in_place(batch))
		return update_by_moving(&builder, condition);
	for (int i = 0; i < table->ncolumns; i++)
		if (is_assigned(batch, i))
			list_append(&assignments,
						pool_printf("%s = %s",
									table->columns[i].quoted,
									add_new_values(&builder, i)));
	builder.statement->sql = pool_printf("UPDATE %s t SET %s FROM %s WHERE %s",
										 table->from,
										 list_join(assignments, ", "),
										 input_relation(&builder),
										 condition);
	return builder.statement;
}

/* Inserts the rows of these Changes, one for each time that it is in the list. */
Statement *
statement_insert(const TableBatch *batch, List changes)
{
	const Table *table = batch->table;
	Builder builder = start(batch, changes);
	List values = {0};

	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].generated == NULL)
			list_append(&values, add_values(&builder, i));
	builder.statement->sql =
		pool_printf("INSERT INTO %s %s OVERRIDING SYSTEM VALUE SELECT %s FROM %s",
					table->quoted,
					table_writable_columns(table),
					list_join(values, ", "),
					input_relation(&builder));
	return builder.statement;
}

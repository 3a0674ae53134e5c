/*
 * run.c
 *		A COPY that takes a table's inserts as they arrive.
 *
 * This is only a short cut.  If anything goes wrong it is undone, and the batch,
 * which has kept the rows, writes them in the usual way.
 */
#include "postgres_fe.h"

#include "postgres/run.h"

/* How many columns a COPY writes, or 0 if one of them must be sent as text. */
static int
count_binary_columns(const Table *table)
{
	int count = 0;

	for (int i = 0; i < table->ncolumns && !table->needs_text; i++)
	{
		if (table->columns[i].generated != NULL)
			continue;
		if (table->columns[i].encoder == NULL)
			return 0;
		count++;
	}
	return count;
}

/* Starts the COPY.  Nothing else can use the connection until its end. */
void
run_begin(Run *run, PgTarget *target, Table *table)
{
	Assert(run->table == NULL);
	*run = (Run){target->db, table, run->unsent, count_binary_columns(table)};
	pg_target_begin(target);
	db_exec(run->db,
			"SAVEPOINT run; COPY %s %s FROM STDIN (FORMAT %s)",
			table->quoted,
			table_writable_columns(table),
			run->binary_columns > 0 ? "binary" : "text");
	if (run->binary_columns > 0)
		binary_begin(run->unsent);
}

/* Appends a row in binary format.  Returns false if a value needs the server's parser. */
static bool
append_binary(const Run *run, const Value *values)
{
	binary_begin_row(run->unsent, run->binary_columns);
	for (int i = 0; i < run->table->ncolumns; i++)
	{
		const Column *column = &run->table->columns[i];

		if (column->generated == NULL &&
			!binary_append_value(run->unsent, column->encoder, values[i].text, values[i].length))
			return false;
	}
	return true;
}

/* Adds a row. */
void
run_add(Run *run, const Value *values)
{
	int start = run->unsent->len;

	if (run->is_spoilt)
		return;
	if (run->binary_columns == 0)
		batch_append_line(run->unsent, run->table, values);
	else if (!append_binary(run, values))
	{
		run->unsent->len = start;
		run->is_spoilt = run->table->needs_text = true;
	}
	if (run->unsent->len >= COPY_CHUNK_SIZE)
		db_copy_put(run->db, run->unsent);
}

/* Ends the COPY.  Returns false if none of its rows is written after all. */
bool
run_end(Run *run)
{
	bool succeeded;

	if (run->binary_columns > 0)
		binary_end(run->unsent);
	succeeded = db_copy_try_end(run->db, run->unsent) && !run->is_spoilt;
	db_exec(run->db, "%sRELEASE run", succeeded ? "" : "ROLLBACK TO run; ");
	run->table = NULL;
	return succeeded;
}

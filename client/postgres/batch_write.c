/*
 * batch_write.c
 *		Writes a batch: a pipeline of statements, and then a COPY for each table of many inserts.
 *
 * Every statement must affect as many rows as the source's changes did.  If one
 * does not, or is refused, the table is repaired rather than left wrong.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "postgres/constraints.h"
#include "postgres/stale.h"
#include "postgres/statement.h"

/* Fewer inserts than this are not worth the two round trips of a COPY. */
#define MIN_COPY_ROWS 100

#define VARCHAR_ARRAY_OID 1015

/* Inserts for a COPY. */
typedef struct Inserts
{
	const TableBatch *batch;
	List changes;
} Inserts;

/* One attempt to write a batch. */
typedef struct Writing
{
	PgTarget *target;
	List statements;
	List copies; /* of Inserts */
	const TableBatch *culprit; /* after a failure: the table that was being written, or NULL */
	List miscounted; /* TableBatches whose rows were not all found */
} Writing;

/* Adds a statement that is about no table. */
static void
add_command(Writing *writing, const char *sql)
{
	Statement *statement = pool_alloc(sizeof(Statement));

	*statement = (Statement){.sql = sql, .rows = -1};
	list_append(&writing->statements, statement);
}

/* The names of a table's key columns. */
static List
key_names(const TableBatch *batch)
{
	List names = {0};

	for (int i = 0; i < batch->nkey; i++)
		list_append(&names, batch->table->columns[batch->key[i]].name);
	return names;
}

/* Adds the statements for one table. */
static void
plan_table(Writing *writing, const TableBatch *batch)
{
	Inserts *inserts = pool_alloc(sizeof(Inserts));
	List deletes = {0};
	List updates = {0};

	inserts->batch = batch;
	for (const Change *change = batch->first; change != NULL; change = change->next)
	{
		if (change->deletes > 0)
			list_append(&deletes, change);
		if (change->is_update)
			list_append(&updates, change);
		for (int i = 0; i < change->inserts; i++)
			list_append(&inserts->changes, change);
	}
	if (batch->has_key && deletes.count + updates.count > 0)
		constraints_index_key(writing->target, batch->table, key_names(batch));

	/* As in table_set_search_path(), but in the pipeline. */
	if (batch->table->has_object_names)
		add_command(writing, "SET LOCAL search_path = public");
	if (deletes.count > 0)
	{
		Statement *statement = statement_delete(batch, deletes);

		if (writing->target->has_upserts)
			statement->rows = -1;
		list_append(&writing->statements, statement);
	}
	if (updates.count > 0)
		list_append(&writing->statements, statement_update(batch, updates));
	if (inserts->changes.count >= MIN_COPY_ROWS)
		list_append(&writing->copies, inserts);
	else if (inserts->changes.count > 0)
		list_append(&writing->statements, statement_insert(batch, inserts->changes));
	if (batch->table->has_object_names)
		add_command(writing, "SET LOCAL search_path = ''");
}

/* Puts a statement into the pipeline. */
static void
send_statement(Db *db, const Statement *statement)
{
	int count = statement->arrays.count;
	const char **values = pool_alloc(count * sizeof(char *));
	int *lengths = pool_alloc(count * sizeof(int));
	int *formats = pool_alloc(count * sizeof(int));
	Oid *types = pool_alloc(count * sizeof(Oid));

	for (int i = 0; i < count; i++)
	{
		const StringInfoData *array = statement->arrays.items[i];

		values[i] = array->data;
		lengths[i] = array->len;
		formats[i] = 1;
		types[i] = VARCHAR_ARRAY_OID;
	}
	db_require(
		db, PQsendQueryParams(db->conn, statement->sql, count, types, values, lengths, formats, 0));
}

/* Runs the statements.  After an error it still reads every result, to leave the connection fit. */
static void
run_pipeline(Writing *writing)
{
	Db *db = writing->target->db;
	bool has_failed = false;

	db_require(db, PQenterPipelineMode(db->conn));
	foreach (const Statement, statement, writing->statements)
		send_statement(db, statement);
	db_require(db, PQpipelineSync(db->conn));

	foreach (const Statement, statement, writing->statements)
	{
		PGresult *result = db_next_result(db);

		if (PQresultStatus(result) == PGRES_FATAL_ERROR)
		{
			db_note_failure(db, result);
			if (failure.kind != FAILURE_ERROR)
				failure_raise(&failure);
			writing->culprit = statement->batch;
			has_failed = true;
		}
		else if (!has_failed && statement->rows >= 0 &&
				 strtol(PQcmdTuples(result), NULL, 10) != statement->rows)
			list_append(&writing->miscounted, statement->batch);
		(void) db_next_result(db);
	}
	db_require(db, PQresultStatus(db_next_result(db)) == PGRES_PIPELINE_SYNC);
	db_require(db, PQexitPipelineMode(db->conn));
	if (has_failed)
		failure_raise(&failure);
}

/* Appends a row in the text format of COPY. */
void
batch_append_line(StringInfo data, const Table *table, const Value *values)
{
	int start = data->len;

	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].generated == NULL)
			copy_append_value(data, values[i].text, values[i].length);
	copy_end_line(data, start);
}

/* Inserts by COPY. */
static void
copy_inserts(Db *db, const Inserts *inserts)
{
	const Table *table = inserts->batch->table;
	StringInfo data = pool_string();

	table_set_search_path(db, table, true);
	db_exec(db, "COPY %s %s FROM STDIN", table->quoted, table_writable_columns(table));
	foreach (const Change, change, inserts->changes)
	{
		batch_append_line(data, table, change->values);
		if (data->len >= COPY_CHUNK_SIZE)
			db_copy_put(db, data);
	}
	db_copy_end(db, data);
	table_set_search_path(db, table, false);
}

/* Writes what was planned, under a savepoint. */
static void
write_planned(void *arg)
{
	Writing *writing = arg;

	if (writing->copies.count == 0)
		add_command(writing, "RELEASE batch");
	run_pipeline(writing);
	foreach (const Inserts, inserts, writing->copies)
	{
		writing->culprit = inserts->batch;
		copy_inserts(writing->target->db, inserts);
	}
	if (writing->copies.count > 0)
		db_exec(writing->target->db, "RELEASE batch");
}

/* Does the table have updates? */
static bool
has_updates(const TableBatch *batch)
{
	for (const Change *change = batch->first; change != NULL; change = change->next)
		if (change->is_update)
			return true;
	return false;
}

/* Removes the cause for which the target refused a table's changes, or else gives them up. */
static void
recover(PgTarget *target, const TableBatch *batch)
{
	bool is_conflict = failure_has_sqlstate("23505") || failure_has_sqlstate("23P01");
	const char *reason = pool_printf("a change was refused %s", failure.message);

	/* If the source has a key, a duplicate in it shows a row that the target should not have. */
	if (is_conflict && has_updates(batch) && !batch->table->moves_rows)
		batch->table->moves_rows = true;
	else if (!constraints_drop_violated(target, batch->has_key))
		stale_mark(target, batch->table->name, NULL, reason);
}

/* Writes the changes of these TableBatches, but for tables that are to be repaired as a whole. */
void
batch_write(PgTarget *target, List tables)
{
	Writing writing;

	for (;;)
	{
		List planned;

		writing = (Writing){target};
		foreach (const TableBatch, batch, tables)
			if (!stale_is_whole(target, batch->table->name))
				plan_table(&writing, batch);

		planned = writing.statements;
		writing.statements = (List){0};
		if (!db_in_transaction(target->db))
			add_command(&writing, "BEGIN");
		add_command(&writing, "SAVEPOINT batch");
		foreach (const Statement, statement, planned)
			list_append(&writing.statements, statement);

		if (attempt(write_planned, &writing))
			break;
		if (failure.kind != FAILURE_ERROR || writing.culprit == NULL)
			failure_raise(&failure);
		db_exec(target->db, "ROLLBACK TO batch; RELEASE batch");
		recover(target, writing.culprit);
	}

	/*
	 * While some of a table's rows are known to be missing, a change may well be to one of
	 * those.
	 */
	foreach (const TableBatch, batch, writing.miscounted)
	{
		const Stale *stale = stale_find(target, batch->table->name);

		if (stale == NULL || stale->where == NULL || batch->changes_key)
			stale_mark(target,
					   batch->table->name,
					   NULL,
					   "the target lacked a row that the source changed");
	}
}

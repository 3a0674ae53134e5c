/*
 * batch.c
 *		Gathers row events, and keeps only their net effect.
 *
 * The target's triggers and foreign keys do not act, and nobody sees its open
 * transaction, so the order of changes matters only among those to one row.  A row
 * that is updated a thousand times is written once.
 *
 * The target would be idle while a batch fills.  So a long run of inserts into one
 * table goes into a COPY as it arrives, and is kept only in case that fails.
 */
#include "postgres_fe.h"

#include "common/hashfn.h"

#include "postgres/run.h"
#include "postgres/stale.h"

/* A batch is written when it has so many changes or bytes. */
#define MAX_CHANGES 16384
#define MAX_BYTES (8 * 1024 * 1024)

/* So many inserts in a row are taken for the start of a run. */
#define RUN_THRESHOLD 200

#define NUM_BUCKETS (2 * MAX_CHANGES)

/* No table has more columns, nor an index that many. */
#define MAX_COLUMNS 1600

typedef struct Batch
{
	Pool *pool;
	List tables; /* of TableBatch */
	int nchanges;
	Change *buckets[NUM_BUCKETS];

	const Table *latest; /* the table of the last event */
	int streak; /* how many of the last events were inserts into it */
	Run run; /* if it is open, it has had all the changes */

	/* The event in hand, whose texts are still the stream's. */
	const Json *members[MAX_COLUMNS];
	Value key[MAX_COLUMNS];
	Value values[MAX_COLUMNS];
} Batch;

/* Makes an empty batch. */
Batch *
batch_create(void)
{
	Batch *batch = pool_alloc(sizeof(Batch));

	batch->pool = pool_create();
	batch->run.unsent = pool_string();
	return batch;
}

/* Writes all changes to the target, in its open transaction or a new one. */
void
batch_flush(PgTarget *target)
{
	Batch *batch = target->batch;
	Pool *previous;

	if (batch->tables.count == 0 && batch->run.table == NULL)
		return;
	previous = pool_switch(batch->pool);
	if (batch->run.table == NULL || !run_end(&batch->run))
		batch_write(target, batch->tables);
	pool_switch(previous);

	foreach (const TableBatch, pending, batch->tables)
	{
		pending->table->batch = NULL;
		for (const Change *change = pending->first; change != NULL; change = change->next)
			batch->buckets[change->hash % NUM_BUCKETS] = NULL;
	}
	batch->tables = (List){0};
	batch->nchanges = batch->streak = 0;
	pool_reset(batch->pool);
}

/* Does the event have the key that the table's pending changes have? */
static bool
has_same_key(const TableBatch *pending, const Json *key)
{
	int count = 0;

	foreach_json (member, key)
		if (count == pending->nkey ||
			strcmp(pending->table->columns[pending->key[count++]].name, member->name) != 0)
			return false;
	return pending->has_key ? count == pending->nkey : key == NULL;
}

/* The table's part of the batch, begun if need be.  NULL if it lacks a column of the key. */
static TableBatch *
table_batch(PgTarget *target, Table *table, const Json *key)
{
	Batch *batch = target->batch;
	TableBatch *pending;
	Pool *previous;

	if (table->batch != NULL && has_same_key(table->batch, key))
		return table->batch;
	if (table->batch != NULL)
		batch_flush(target);
	foreach_json (member, key)
		if (table_column_number(table, member->name) < 0)
			return NULL;

	previous = pool_switch(batch->pool);
	pending = table->batch = pool_alloc(sizeof(TableBatch));
	*pending = (TableBatch){.table = table, .has_key = key != NULL, .end = &pending->first};
	pending->key = pool_alloc(table->ncolumns * sizeof(int));
	foreach_json (member, key)
		pending->key[pending->nkey++] = table_column_number(table, member->name);
	for (; key == NULL && pending->nkey < table->ncolumns; pending->nkey++)
		pending->key[pending->nkey] = pending->nkey;
	list_append(&batch->tables, pending);
	pool_switch(previous);
	return pending;
}

/* A member of a row as a Value; NULL is one that the row lacks. */
static inline Value
value_of(const Json *member)
{
	if (member == NULL)
		return (Value){NULL, VALUE_UNCHANGED};
	return member->is_null ? (Value){NULL, VALUE_NULL} : (Value){member->text, member->length};
}

/* Reads a row into "values".  Returns how many columns it lacks, or -1 if it has one too many. */
static int
read_row(Batch *batch, const Table *table, const Json *row, Value *values)
{
	int gaps = 0;

	if (!table_match_row(table, row, batch->members))
		return -1;
	for (int i = 0; i < table->ncolumns; i++)
	{
		values[i] = value_of(batch->members[i]);
		gaps += batch->members[i] == NULL;
	}
	return gaps;
}

/* Are two Values the same? */
static inline bool
value_equal(Value a, Value b)
{
	return a.length == b.length &&
		   (a.text == NULL || b.text == NULL || memcmp(a.text, b.text, a.length) == 0);
}

/* Copies a Value's text into the batch. */
static inline Value
keep_value(Batch *batch, Value value)
{
	if (value.text != NULL)
		value.text =
			memcpy(pool_alloc_in(batch->pool, value.length + 1), value.text, value.length + 1);
	return value;
}

/* Copies Values into the batch. */
static Value *
keep_values(Batch *batch, const Value *values, int count)
{
	Value *kept = pool_alloc_in(batch->pool, count * sizeof(Value));

	for (int i = 0; i < count; i++)
		kept[i] = keep_value(batch, values[i]);
	return kept;
}

/*
 * The change to the rows with the key in hand.  If there is none yet, it is one that does
 * nothing.
 */
static Change *
find_change(Batch *batch, TableBatch *pending)
{
	uint32 hash = (uint32) (uintptr_t) pending;
	Change **bucket;
	Change *change;

	for (int i = 0; i < pending->nkey; i++)
		if (batch->key[i].text != NULL)
			hash = hash_combine(hash,
								hash_bytes((const unsigned char *) batch->key[i].text,
										   batch->key[i].length));
	bucket = &batch->buckets[hash % NUM_BUCKETS];
	for (change = *bucket; change != NULL; change = change->next_in_bucket)
	{
		bool matches = change->hash == hash && change->batch == pending;

		for (int i = 0; matches && i < pending->nkey; i++)
			matches = value_equal(change->key[i], batch->key[i]);
		if (matches)
			return change;
	}

	change = pool_alloc_in(batch->pool, sizeof(Change));
	*change = (Change){.next_in_bucket = *bucket, .batch = pending, .hash = hash};
	change->key = keep_values(batch, batch->key, pending->nkey);
	*bucket = *pending->end = change;
	pending->end = &change->next;
	batch->nchanges++;
	return change;
}

/* Deletes the row with the key in hand.  Returns false if the batch shows that there is none. */
static bool
add_delete(const PgTarget *target, TableBatch *pending)
{
	Change *change = find_change(target->batch, pending);

	if (change->inserts > 0)
		change->inserts--;
	else if (change->deletes == 0 || !pending->has_key)
		change->deletes++;
	else
		return target->has_upserts;
	change->is_update = false;
	return true;
}

/* Inserts the values in hand.  Returns false if the batch shows that their key is taken. */
static bool
add_insert(Batch *batch, TableBatch *pending)
{
	Change *change;

	for (int i = 0; i < pending->nkey; i++)
		batch->key[i] = batch->values[pending->key[i]];
	change = find_change(batch, pending);
	if (pending->has_key && (change->inserts > 0 || change->is_update))
		return false;
	change->inserts++;
	change->values = pending->has_key ? keep_values(batch, batch->values, pending->table->ncolumns)
									  : change->key;
	return true;
}

/* Gives the row with the key in hand the values in hand.  Returns false if there is none. */
static bool
add_update(Batch *batch, TableBatch *pending)
{
	Change *change = find_change(batch, pending);

	if (change->inserts > 0 || change->is_update)
	{
		for (int i = 0; i < pending->table->ncolumns; i++)
			if (batch->values[i].length != VALUE_UNCHANGED &&
				!value_equal(change->values[i], batch->values[i]))
				change->values[i] = keep_value(batch, batch->values[i]);
		return true;
	}
	change->values = keep_values(batch, batch->values, pending->table->ncolumns);
	change->is_update = change->deletes == 0;
	return change->is_update;
}

/* Do the values in hand have another key than the one in hand? */
static bool
changes_key(const Batch *batch, const TableBatch *pending)
{
	for (int i = 0; i < pending->nkey; i++)
	{
		Value value = batch->values[pending->key[i]];

		if (value.length != VALUE_UNCHANGED && !value_equal(batch->key[i], value))
			return true;
	}
	return false;
}

/* Moves a row to a new key along with values that only the target has.  That is written alone. */
static void
move_row(PgTarget *target, Table *table, const Event *event)
{
	TableBatch *pending;

	batch_flush(target);
	pending = table_batch(target, table, event->key);
	pending->changes_key = true;
	(void) add_update(target->batch, pending);
	batch_flush(target);
}

/* Reads what identifies the event's old row.  Returns false if it does not fit the table. */
static bool
read_key(Batch *batch, const Table *table, const Event *event)
{
	int count = 0;

	foreach_json (member, event->key)
		batch->key[count++] = value_of(member);
	return event->key != NULL ||
		   (event->old_row != NULL && read_row(batch, table, event->old_row, batch->key) == 0);
}

/* Adds an event.  Returns false if it does not fit the table, or the changes before it. */
static bool
add_event(PgTarget *target, Table *table, const Event *event)
{
	Batch *batch = target->batch;
	TableBatch *pending = table_batch(target, table, event->key);
	int gaps = event->new_row ? read_row(batch, table, event->new_row, batch->values) : 0;

	if (pending == NULL || gaps < 0)
		return false;
	if (event->op == OP_INSERT)
		return gaps == 0 && add_insert(batch, pending);
	if (!read_key(batch, table, event))
		return false;
	if (event->op == OP_DELETE)
		return add_delete(target, pending);

	/* A gap must be a value that the source calls unchanged, not a column that it lacks. */
	if (gaps > 0 &&
		(!pending->has_key || gaps != json_texts(json_member(event->json, "unchanged")).count))
		return false;
	if (gaps == 0 && (event->op == OP_UPSERT || !pending->has_key || changes_key(batch, pending)))
		return add_delete(target, pending) && add_insert(batch, pending);
	if (!changes_key(batch, pending))
		return add_update(batch, pending);
	move_row(target, table, event);
	return true;
}

/* Writes the batch, and has the table's next inserts go straight to the target. */
static void
begin_run(PgTarget *target, Table *table)
{
	batch_flush(target);
	if (!table->has_object_names && !stale_is_whole(target, table->name))
		run_begin(&target->batch->run, target, table);
}

/* Takes an insert, update, delete or upsert. */
void
batch_add(PgTarget *target, Table *table, const Event *event)
{
	Batch *batch = target->batch;

	if (!add_event(target, table, event))
		stale_mark(target, table->name, NULL, "a change did not fit the target's table");
	else if (batch->run.table != NULL)
		run_add(&batch->run, batch->values);

	batch->streak = event->op == OP_INSERT && table == batch->latest ? batch->streak + 1 : 0;
	batch->latest = table;
	if (batch->nchanges >= MAX_CHANGES || pool_size(batch->pool) >= MAX_BYTES)
		batch_flush(target);
	else if (batch->streak == RUN_THRESHOLD && batch->run.table == NULL)
		begin_run(target, table);
}

/*
 * Takes an event if it belongs to the open run, and returns whether it did.  Any that
 * may need the connection ends the run, so every event must be offered here first.
 */
bool
batch_continue_run(PgTarget *target, const Event *event)
{
	Table *table = target->batch->run.table;

	if (table == NULL || event->op == OP_BEGIN || event->op == OP_COMMIT)
		return false;
	if (event->op != OP_INSERT || !name_equal(event->copy, table->name))
	{
		batch_flush(target);
		return false;
	}
	batch_add(target, table, event);
	return true;
}

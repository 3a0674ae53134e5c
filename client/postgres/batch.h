/*
 * batch.h
 *		Gathers row events, and writes their net effect in a few statements.
 */
#ifndef FILTERDECODE_BATCH_H
#define FILTERDECODE_BATCH_H

#include "postgres/table.h"

/* Lengths of Values that have no text. */
#define VALUE_NULL (-1)
#define VALUE_UNCHANGED (-2)

typedef struct Value
{
	const char *text; /* ends with a zero byte; NULL if the length is negative */
	int length;
} Value;

/* What is to become of the rows with one key.  Deletes are done first, and inserts last. */
typedef struct Change
{
	struct Change *next; /* of its table */
	struct Change *next_in_bucket;
	const struct TableBatch *batch;
	uint32 hash;
	int deletes; /* above 1 only without a key */
	int inserts;
	bool is_update;
	Value *key; /* as the target has it */
	Value *values; /* one for each column, unless it only deletes */
} Change;

/* One table's changes. */
typedef struct TableBatch
{
	Table *table;
	bool has_key; /* if not, all columns stand in for it */
	int nkey;
	int *key; /* the columns' numbers */
	bool changes_key; /* one of its updates does */
	Change *first;
	Change **end;
} TableBatch;

/* batch.c */
extern struct Batch *batch_create(void);
extern void batch_add(PgTarget *target, Table *table, const Event *event);
extern bool batch_continue_run(PgTarget *target, const Event *event);
extern void batch_flush(PgTarget *target);

/* batch_write.c */
extern void batch_write(PgTarget *target, List tables);
extern void batch_append_line(StringInfo data, const Table *table, const Value *values);

#endif

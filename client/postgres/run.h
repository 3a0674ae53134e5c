/*
 * run.h
 *		A COPY that takes a table's inserts as they arrive.
 */
#ifndef FILTERDECODE_RUN_H
#define FILTERDECODE_RUN_H

#include "postgres/batch.h"

typedef struct Run
{
	Db *db;
	Table *table; /* NULL if no run is open */
	StringInfo unsent;
	int binary_columns; /* how many it writes, if it is in binary format; else 0 */
	bool is_spoilt;
} Run;

extern void run_begin(Run *run, PgTarget *target, Table *table);
extern void run_add(Run *run, const Value *values);
extern bool run_end(Run *run);

#endif

/*
 * wal2json_columns.h
 *		What wal2json says about a column, besides its value.
 */
#ifndef FILTERDECODE_WAL2JSON_COLUMNS_H
#define FILTERDECODE_WAL2JSON_COLUMNS_H

#include "format/wal2json/wal2json_options.h"
#include "format/wal2json/wal2json_value.h"

typedef enum ColumnFact
{
	FACT_NAME,
	FACT_TYPE,
	FACT_TYPE_OID,
	FACT_POSITION,
	FACT_OPTIONAL,
	FACT_DEFAULT,
} ColumnFact;

#define NUM_FACTS (FACT_DEFAULT + 1)

typedef struct Wal2jsonColumn
{
	JsonType value;
	bool in_primary_key; /* asked for, and the output has all of that key */
	Fragment facts[NUM_FACTS]; /* JSON values; empty unless asked for */
} Wal2jsonColumn;

extern Wal2jsonColumn *wal2json_describe_columns(const Wal2jsonOptions *options, Shape *shape);

/* An update leaves out an untouched TOAST value, even if the old row had it. */
static inline bool
wal2json_sends_cell(EventKind kind, const Cell *cell)
{
	return cell->state != CELL_UNKNOWN && (cell->state != CELL_CARRIED || kind != EVENT_UPDATE);
}

#endif

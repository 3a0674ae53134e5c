/*
 * wal2json_columns.h
 *		What wal2json says about a column, besides its value.
 */
#ifndef FILTERDECODE_WAL2JSON_COLUMNS_H
#define FILTERDECODE_WAL2JSON_COLUMNS_H

#include "format/wal2json/wal2json_options.h"
#include "format/wal2json/wal2json_value.h"

/* What wal2json can say about a column. */
typedef enum ColumnProperty
{
	PROPERTY_NAME,
	PROPERTY_TYPE,
	PROPERTY_TYPE_OID,
	PROPERTY_POSITION,
	PROPERTY_OPTIONAL,
	PROPERTY_DEFAULT,
} ColumnProperty;

#define NUM_PROPERTIES (PROPERTY_DEFAULT + 1)

typedef struct Wal2jsonColumn
{
	JsonType value;
	bool in_primary_key; /* asked for, and the output has all of that key */
	Fragment properties[NUM_PROPERTIES]; /* JSON values; empty unless asked for */
} Wal2jsonColumn;

extern Wal2jsonColumn *wal2json_describe_columns(const Wal2jsonOptions *options, Shape *shape);

/*
 * Is this column of a new row sent?  As in wal2json, an update leaves out an
 * unchanged TOAST value, even if the old row has it.
 */
static inline bool
wal2json_sends_cell(EventKind kind, const Cell *cell)
{
	return cell->state != CELL_UNKNOWN && (cell->state != CELL_CARRIED || kind != EVENT_UPDATE);
}

#endif

/*
 * columns.h
 *		Gives a table of the target the columns of a description.
 */
#ifndef FILTERDECODE_COLUMNS_H
#define FILTERDECODE_COLUMNS_H

#include "postgres/table.h"

/* Which of the table's columns a described one takes its values from. */
typedef enum ColumnMatch
{
	COLUMNS_BY_ORIGIN, /* the one that its "was" names, as in a "schema" event */
	COLUMNS_BY_NAME, /* the one with its name, as a repair will see to the values */
} ColumnMatch;

extern bool columns_differ(const Table *table, const Json *columns, ColumnMatch match);
extern const char *columns_find_refilled(const Table *table, const Json *columns);
extern bool columns_change(PgTarget *target, const Table *table, const Json *columns,
						   ColumnMatch match);

#endif

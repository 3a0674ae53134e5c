/*
 * wal2json_value.h
 *		Writes a value as wal2json does.
 */
#ifndef FILTERDECODE_WAL2JSON_VALUE_H
#define FILTERDECODE_WAL2JSON_VALUE_H

#include "base/event.h"
#include "format/encode/json_value.h"

extern JsonType wal2json_value_prepare(Oid type, bool numbers_as_strings, bool *calls_server);

/* Appends a value, or null. */
static inline void
wal2json_write_cell(StringInfo out, const JsonType *type, const Cell *cell)
{
	if (cell->state == CELL_NULL)
		writer_append_literal(out, "null");
	else
		type->write(out, cell->value, type);
}

#endif

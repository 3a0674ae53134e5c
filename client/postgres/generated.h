/*
 * generated.h
 *		Keeps the target's generated columns computing what the source's do.
 */
#ifndef FILTERDECODE_GENERATED_H
#define FILTERDECODE_GENERATED_H

#include "postgres/table.h"

extern void generated_make_ordinary(PgTarget *target, const Table *table, const char *column);
extern void generated_release(PgTarget *target, const Table *table, const char *input);
extern bool generated_drop_outdated(PgTarget *target, const SourceTable *wanted);
extern void generated_drop_all(PgTarget *target, const Table *table);
extern bool generated_exists(const Table *table);
extern bool generated_add_missing(PgTarget *target, const SourceTable *wanted, bool is_last_chance);

#endif

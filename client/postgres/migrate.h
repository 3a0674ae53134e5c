/*
 * migrate.h
 *		Applies "schema" events.
 */
#ifndef FILTERDECODE_MIGRATE_H
#define FILTERDECODE_MIGRATE_H

#include "postgres/table.h"

extern struct Migration *migrate_create(void);
extern void migrate_table(PgTarget *target, const Event *event);
extern void migrate_note_truncate(PgTarget *target, const Table *table);
extern void migrate_end_transaction(PgTarget *target);

#endif

/*
 * sync.h
 *		Gives the target the source's indexes, constraints, defaults, sequences and the like.
 */
#ifndef FILTERDECODE_SYNC_H
#define FILTERDECODE_SYNC_H

#include "postgres/schema.h"

typedef enum SyncMode
{
	SYNC_FIRST, /* after the first load: views, functions and triggers too */
	SYNC_FOLLOW,
	SYNC_FINISH, /* at the cut-over: those that are new too, and all that was held back */
} SyncMode;

/* sync.c */
extern bool sync_schema(PgTarget *target, const Schema *schema, SyncMode mode);

/* sync_indexes.c */
extern void sync_build_indexes(PgTarget *target, const Schema *schema, int jobs);

/* sync_tables.c */
extern bool sync_tables(PgTarget *target, List tables);

#endif

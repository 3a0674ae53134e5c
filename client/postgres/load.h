/*
 * load.h
 *		The first load: schema, rows, and then indexes.
 */
#ifndef FILTERDECODE_LOAD_H
#define FILTERDECODE_LOAD_H

#include "loop/follow.h"
#include "postgres/pg_target.h"

extern void load_start(PgTarget *target, int jobs);
extern void load_resume(PgTarget *target, Follower *follower, int jobs);

/* load_schema.c */
extern void load_create_schema(PgTarget *target, const Snapshot *snapshot);
extern void load_run_pending(PgTarget *target);

#endif

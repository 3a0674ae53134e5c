/*
 * existing_copy.h
 *		What the commands share: finding a copy again, comparing it, and ending it.
 */
#ifndef FILTERDECODE_EXISTING_COPY_H
#define FILTERDECODE_EXISTING_COPY_H

#include "commands/commands.h"
#include "postgres/pg_target.h"

extern PgTarget *copy_connect(Invocation *invocation);
extern void copy_identify(const Invocation *invocation, PgTarget *target);
extern void copy_require_loaded(const PgTarget *target);
extern void copy_reopen(PgTarget *target, bool may_replace_slot);
extern void copy_end(PgTarget *target);

/* verify.c */
extern List verify_tables(PgTarget *target, const Snapshot *snapshot);

#endif

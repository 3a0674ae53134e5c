/*
 * resync_lock.h
 *		Takes a resync's locks: first against DDL, and at its end against writers.
 */
#ifndef FILTERDECODE_RESYNC_LOCK_H
#define FILTERDECODE_RESYNC_LOCK_H

#include "nodes/pg_list.h"

typedef struct WriterLockout WriterLockout;

extern void resync_lock_out_ddl(List *relids);
extern void resync_unlock_ddl(List *relids);

extern WriterLockout *resync_lockout_create(List *relids, long copy_ms);
extern void resync_lockout_wait(WriterLockout *lockout);
extern bool resync_lockout_attempt(WriterLockout *lockout);

#endif

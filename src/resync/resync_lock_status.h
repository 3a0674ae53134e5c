/*
 * resync_lock_status.h
 *		Finds out who holds the locks that a resync needs, without waiting for any.
 */
#ifndef FILTERDECODE_RESYNC_LOCK_STATUS_H
#define FILTERDECODE_RESYNC_LOCK_STATUS_H

#include "nodes/pg_list.h"
#include "storage/lock.h"

/* Another transaction's lock on a table. */
typedef struct LockHolder
{
	Oid relid;
	int pid; /* 0 for a prepared transaction */
	LocalTransactionId lxid;
} LockHolder;

extern List *resync_conflicting_holders(List *relids, LOCKMODE mode);
extern bool resync_only_queueing_helps(Oid relid, LOCKMODE mode);
extern bool resync_holder_waits_for_us(const LockHolder *holder);

#endif

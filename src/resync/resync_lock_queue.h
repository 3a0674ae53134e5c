/*
 * resync_lock_queue.h
 *		Waits briefly in a table's lock queue, so that no one else loses a deadlock.
 */
#ifndef FILTERDECODE_RESYNC_LOCK_QUEUE_H
#define FILTERDECODE_RESYNC_LOCK_QUEUE_H

#include "datatype/timestamp.h"
#include "storage/lockdefs.h"

typedef enum LockOutcome
{
	OUTCOME_GRANTED,
	OUTCOME_TIMED_OUT,
	OUTCOME_DEADLOCKED,
} LockOutcome;

extern int resync_max_queue_ms(void);
extern bool resync_holds_other_lock(Oid relid, LOCKMODE except);
extern void resync_release_read_lock(Oid relid, LOCKMODE ours);
extern bool resync_deadlock_check_is_due(TimestampTz deadline);
extern LockOutcome resync_lock_in_queue(Oid relid, LOCKMODE mode, TimestampTz deadline);

#endif

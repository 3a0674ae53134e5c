/*
 * present_snapshot.h
 *		Lets a decoding callback read tables as they are now.
 */
#ifndef FILTERDECODE_PRESENT_SNAPSHOT_H
#define FILTERDECODE_PRESENT_SNAPSHOT_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

/* "also_committed" has the sorted XIDs that the snapshot misses, though they have committed. */
typedef void (*PresentFunction)(Snapshot snapshot, List *also_committed, void *arg);

extern void present_snapshot_run(PresentFunction function, void *arg);

#endif

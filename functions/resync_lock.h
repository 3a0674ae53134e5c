/*
 * resync_lock.h
 *		Stops the writers of some tables, without making them queue for long.
 */
#ifndef FILTERDECODE_RESYNC_LOCK_H
#define FILTERDECODE_RESYNC_LOCK_H

#include "nodes/pg_list.h"

extern void resync_lock_out_writers(List *relids);

#endif

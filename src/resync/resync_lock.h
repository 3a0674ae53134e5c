/*
 * resync_lock.h
 *		Stops the writers of some tables, without making them queue for long.
 */
#ifndef FILTERDECODE_RESYNC_LOCK_H
#define FILTERDECODE_RESYNC_LOCK_H

#include "nodes/pg_list.h"

extern bool resync_try_to_stop_writers(List *relids, int attempt);

#endif

/*
 * rowtype_cache.h
 *		Lets server code look up row types without locking their relations.
 */
#ifndef FILTERDECODE_ROWTYPE_CACHE_H
#define FILTERDECODE_ROWTYPE_CACHE_H

#include "nodes/pg_list.h"

extern List *rowtypes_append(List *rowtypes, Oid type);
extern void rowtypes_call_unlocked(const List *rowtypes, void (*function)(void *arg), void *arg);

#endif

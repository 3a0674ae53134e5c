/*
 * invalidation.h
 *		Tells which catalog changes matter to the running stream.
 */
#ifndef FILTERDECODE_INVALIDATION_H
#define FILTERDECODE_INVALIDATION_H

#include "nodes/pg_list.h"
#include "storage/sinval.h"

/* Stands in for a syscache identifier, none of which is negative. */
#define RELATION_CACHE (-1)

typedef struct InvalQueue InvalQueue;

/* "id" is a relation's OID or a syscache's hash value, or 0 for all of the cache. */
typedef void (*InvalListener)(void *arg, int cache, uint32 id);

extern InvalQueue *inval_queue_create(void);
extern void inval_queue_add(InvalQueue *queue, int cache, uint32 id);
extern void inval_queue_listen(InvalQueue *queue, InvalListener listener, void *arg);
extern bool inval_queue_is_pending(const InvalQueue *queue);
extern bool inval_queue_drain(InvalQueue *queue, List **relids);
extern void inval_forget_dependencies(InvalQueue *queue);
extern void inval_start_recording(InvalQueue *queue, Oid subject);
extern void inval_stop_recording(InvalQueue *queue);
extern void inval_execute_muted(SharedInvalidationMessage *messages, uint32 count);
extern bool inval_is_muted(void);

/*
 * Declare that rules or plans depend on an object other than their own table.
 * Where no stream is running these do nothing.
 */
extern void inval_depend_on_relation(Oid relid);
extern void inval_depend_on_type(Oid type);
extern void inval_depend_on_function(Oid function);

/* Declare that a rule's text has names whose meaning new objects can change. */
extern void inval_depend_on_overloads(void);
extern void inval_depend_on_type_name(Oid namespace, const char *name);

#endif

/*
 * invalidation.h
 *		Tells which catalog changes matter to the running stream.
 */
#ifndef FILTERDECODE_INVALIDATION_H
#define FILTERDECODE_INVALIDATION_H

#include "nodes/pg_list.h"

typedef struct InvalQueue InvalQueue;

extern InvalQueue *inval_queue_create(void);
extern bool inval_queue_is_pending(const InvalQueue *queue);
extern bool inval_queue_drain(InvalQueue *queue, List **relids);
extern void inval_forget_dependencies(InvalQueue *queue);
extern void inval_start_recording(InvalQueue *queue, Oid subject);
extern void inval_stop_recording(InvalQueue *queue);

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

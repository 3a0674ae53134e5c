/*
 * invalidation.h
 *		Tells which catalog changes matter to the running stream.
 */
#ifndef FILTERDECODE_INVALIDATION_H
#define FILTERDECODE_INVALIDATION_H

#include "nodes/pg_list.h"

typedef struct Watch Watch;

extern Watch *watch_start(void);
extern bool watch_has_news(const Watch *watch);
extern bool watch_take_news(Watch *watch, List **relids);
extern void watch_forget_objects(Watch *watch);

/*
 * Declare that rules or plans depend on an object other than their own table.
 * Where no stream is running these do nothing.
 */
extern void watch_relation(Oid relid);
extern void watch_type(Oid type);
extern void watch_function(Oid function);

/* Declare that a rule's text has names whose meaning new objects can change. */
extern void watch_overloads(void);
extern void watch_type_name(Oid namespace, const char *name);

#endif

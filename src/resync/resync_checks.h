/*
 * resync_checks.h
 *		Refuses a resync that is not allowed or could not be right.
 */
#ifndef FILTERDECODE_RESYNC_CHECKS_H
#define FILTERDECODE_RESYNC_CHECKS_H

#include "nodes/pg_list.h"

extern void resync_check_session(void);
extern void resync_check_slot(const char *name);
extern void resync_check_table(Oid relid);
extern void resync_check_leaf(Oid relid);
extern void resync_check_foreign_keys(List *relids);

#endif

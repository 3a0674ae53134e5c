/*
 * repair.h
 *		Makes the stale tables equal to a snapshot.
 */
#ifndef FILTERDECODE_REPAIR_H
#define FILTERDECODE_REPAIR_H

#include "postgres/table.h"

extern const char *repair_route_predicate(PgTarget *target, QualifiedName name, const char *route);
extern void repair_lock_stale(PgTarget *target, const Snapshot *snapshot);
extern void repair_stale(PgTarget *target, const Snapshot *snapshot);

#endif

/*
 * types.h
 *		Gives the target the enums, domains and composite types that its tables need.
 */
#ifndef FILTERDECODE_TYPES_H
#define FILTERDECODE_TYPES_H

#include "postgres/table.h"

extern void types_apply(PgTarget *target, const Json *wanted);
extern void types_prepare(PgTarget *target, const Snapshot *snapshot, List tables);

#endif

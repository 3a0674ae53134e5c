/*
 * part_diff.h
 *		Compares what one table gives to one copy, before and after some DDL.
 */
#ifndef FILTERDECODE_PART_DIFF_H
#define FILTERDECODE_PART_DIFF_H

#include "ddl/comparison.h"

/* Why a copy is stale; "cause" is STALE_NONE if it is not. */
typedef struct Staleness
{
	StaleCause cause;
	const char *reason;
} Staleness;

typedef struct PartDiff
{
	Staleness unconveyed; /* the first difference that only the rows could repair */
	Staleness conveyable; /* the first that a schema event can repair too */
	bool is_redescribed; /* a schema event has something to say */
	SchemaColumn *columns; /* the output columns after it */
} PartDiff;

extern PartDiff part_diff(const Comparison *comparison, const PartPair *pair);

/* Records a staleness, unless there is one already. */
static inline void
staleness_add(Staleness *staleness, Staleness other)
{
	if (staleness->cause == STALE_NONE)
		*staleness = other;
}

#endif

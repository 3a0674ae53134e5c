/*
 * part_presence.h
 *		Says why a table has joined a copy, or left it.
 */
#ifndef FILTERDECODE_PART_PRESENCE_H
#define FILTERDECODE_PART_PRESENCE_H

#include "ddl/part_diff.h"

typedef struct Presence
{
	Staleness staleness;
	bool is_outage; /* the rule still means the table, but cannot stream it */
} Presence;

extern const Part *part_if_working(const PartPair *pair, Side side);
extern Presence part_explain_presence(const Comparison *comparison, const PartPair *pair);

#endif

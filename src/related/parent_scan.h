/*
 * parent_scan.h
 *		Fills the maps with the rows that a snapshot sees.
 */
#ifndef FILTERDECODE_PARENT_SCAN_H
#define FILTERDECODE_PARENT_SCAN_H

#include "related/map_set.h"

typedef struct ParentScan
{
	Snapshot snapshot;
	List *also_committed; /* sorted XIDs whose changes count too */
	bool (*pause)(void *arg); /* is called now and then if not NULL; false gives up */
	void *pause_arg;
} ParentScan;

extern bool parent_scan_all(MapSet *set, const ParentScan *scan);

#endif

/*
 * map_load.h
 *		Fills the maps as of a change in the stream.
 */
#ifndef FILTERDECODE_MAP_LOAD_H
#define FILTERDECODE_MAP_LOAD_H

#include "replication/logical.h"

#include "related/map_set.h"

typedef enum LoadResult
{
	LOAD_DONE,
	LOAD_GAVE_WAY, /* to a migration; try again */
	LOAD_LOCKED,
	LOAD_REWRITTEN,
	LOAD_REDEFINED, /* see catalog_facts.c */
	LOAD_POOR_IDENTITY,
} LoadResult;

extern LoadResult map_load(MapSet *set, LogicalDecodingContext *ctx, XLogRecPtr change);

#endif

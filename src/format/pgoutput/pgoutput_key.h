/*
 * pgoutput_key.h
 *		The columns by which a client is told to find a row.
 */
#ifndef FILTERDECODE_PGOUTPUT_KEY_H
#define FILTERDECODE_PGOUTPUT_KEY_H

#include "nodes/bitmapset.h"

#include "base/event.h"
#include "base/options.h"

typedef struct RelationKey
{
	char identity; /* as in relreplident */
	Bitmapset *columns; /* indexes into the shape's */
} RelationKey;

extern RelationKey pgoutput_key_choose(const Shape *shape, const Options *options);

#endif

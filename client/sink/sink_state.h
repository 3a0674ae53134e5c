/*
 * sink_state.h
 *		What a sink stores about its copy.
 */
#ifndef FILTERDECODE_SINK_STATE_H
#define FILTERDECODE_SINK_STATE_H

#include "access/xlogdefs.h"

#include "base/pool.h"

typedef enum SinkPhase
{
	SINK_NONE, /* nothing is stored */
	SINK_NEW, /* no event has been written */
	SINK_LOAD, /* a load has begun */
	SINK_FOLLOW,
	SINK_DROPPED,
} SinkPhase;

typedef struct SinkState
{
	SinkPhase phase;
	const char *slot;
	const char *source_system;
	const char *source_database; /* its OID */
	const char *source_timeline;
	XLogRecPtr position; /* every transaction up to here is durable */
	List options; /* of the slot's reader, as names and values in turn */

	/* Only for files. */
	int64 rotate_size; /* or 0 */
	List notices; /* lines with which the file of a new route must begin */
} SinkState;

extern SinkState sink_state_parse(const char *text);
extern char *sink_state_print(const SinkState *state);

#endif

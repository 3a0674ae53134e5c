/*
 * target.h
 *		What the loop asks of the place where a copy is kept.
 *
 * A target takes the events of any number of whole transactions, and then makes
 * them visible at once, together with their position.  Whatever it has not
 * committed when its pool ends is lost, and will come again.
 */
#ifndef FILTERDECODE_TARGET_H
#define FILTERDECODE_TARGET_H

#include "source/snapshot.h"

typedef struct Target Target;

typedef struct TargetMethods
{
	/* Takes an event, "begin" and "commit" included. */
	void (*apply)(Target *self, const Event *event);

	/* Writes out what it has only buffered, which may show that it needs a repair. */
	void (*flush)(Target *self);

	/* Commits all so far.  If "durably", that and all earlier commits survive a crash. */
	void (*commit)(Target *self, XLogRecPtr position, bool durably);

	/* These two are only for a target that sets needs_repair. */

	/* Locks the snapshot's tables that it already knows it must repair. */
	void (*lock_stale)(Target *self, Snapshot *snapshot);

	/* Repairs, having been given every event up to the snapshot's position and no other. */
	void (*repair)(Target *self, Snapshot *snapshot);

	/* Is called several times a second with all committed, for work besides the events. */
	void (*maintain)(Target *self, XLogRecPtr position);
} TargetMethods;

struct Target
{
	const TargetMethods *methods;
	List format_options; /* how it wants the events, as names and values in turn */
	bool wants_lines; /* events are only skimmed; see event_skim() */
	XLogRecPtr position; /* that it had stored when it was opened */
	bool is_eager; /* it wants to commit when the source's transaction does, as after DDL */
	bool needs_repair; /* it differs from the rule's result, and so must not commit */
};

#endif

/*
 * time_travel.h
 *		Shows the catalogs as they were earlier in the transaction being decoded.
 */
#ifndef FILTERDECODE_TIME_TRAVEL_H
#define FILTERDECODE_TIME_TRAVEL_H

#include "replication/reorderbuffer.h"

/* It must outlast the decoding transaction, whose abort may release "away". */
typedef struct TimeTravel
{
	const ReorderBufferTXN *txn;
	Snapshot home; /* the server's historic snapshot */
	SnapshotData away; /* ours, if "is_away" */
	bool is_away;
} TimeTravel;

/* Both ends are included.  They are 0 if it is empty. */
typedef struct LsnRange
{
	XLogRecPtr first;
	XLogRecPtr last;
} LsnRange;

extern Snapshot time_travel_present(void);
extern SnapshotData time_travel_at_command(CommandId command);
extern LsnRange time_travel_locate(const ReorderBufferTXN *txn, CommandId first, CommandId last);
extern bool time_travel_same_commits(const SnapshotData *a, const SnapshotData *b);
extern void time_travel_begin(TimeTravel *travel, const ReorderBufferTXN *txn);
extern void time_travel_to(TimeTravel *travel, const SnapshotData *destination);
extern void time_travel_end(TimeTravel *travel);

#endif

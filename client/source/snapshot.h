/*
 * snapshot.h
 *		The rule's result as of one position in the stream.
 */
#ifndef FILTERDECODE_CLIENT_SNAPSHOT_H
#define FILTERDECODE_CLIENT_SNAPSHOT_H

#include "source/describe.h"

typedef struct Snapshot
{
	const Source *source;
	XLogRecPtr position; /* it sees the transactions that commit up to here, and no others */
	const char *id; /* for SET TRANSACTION SNAPSHOT */
	Db *exporter; /* the replication connection that made it */
	Db *db; /* an ordinary connection that has it */
	List tables; /* of SourceTable */
	Pool *connections;
} Snapshot;

/* Is given each row of a table as an insert event, which lasts until it returns. */
typedef void (*RowReceiver)(void *arg, const Event *event);

extern Snapshot *snapshot_take(const Source *source);
extern Snapshot *snapshot_take_with_slot(const Source *source);
extern void snapshot_release(Snapshot *snapshot);
extern Db *snapshot_connect(const Snapshot *snapshot);
extern void snapshot_lock(const Snapshot *snapshot, List tables);
extern void snapshot_require_absent(const Snapshot *snapshot, QualifiedName name);
extern void snapshot_run(const Snapshot *snapshot, void (*function)(void *), void *arg);
extern List snapshot_leaves_where(const Snapshot *snapshot, const SourceTable *table,
								  const char *where);
extern int64 snapshot_estimate_rows(const Snapshot *snapshot, List leaves);
extern void snapshot_read(const Snapshot *snapshot, Db *db, const SourceTable *table, List leaves,
						  RowReceiver receiver, void *arg);
extern void snapshot_read_lines(const Snapshot *snapshot, List leaves, RowReceiver receiver,
								void *arg);

#endif

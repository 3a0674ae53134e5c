/*
 * stats_file.h
 *		The statistics of one slot, and the file that keeps them.
 */
#ifndef FILTERDECODE_STATS_FILE_H
#define FILTERDECODE_STATS_FILE_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "utils/hsearch.h"

/* Statistics go by the name that events carry, since that is how a consumer knows its copy. */
typedef struct StatsKey
{
	NameData schema;
	NameData table;
} StatsKey;

typedef struct RowCounts
{
	int64 sent; /* row events */
	int64 filtered; /* changes that gave no event */
	int64 skipped; /* changes that could not be delivered */
} RowCounts;

/* What some part of a transaction does to a table's statistics, in the order of the fields. */
typedef struct StatsDelta
{
	bool resets; /* the name has come to mean another copy, or none */
	bool reloads; /* the copy is made exact */
	char *stale_reason; /* owned; NULL unless it then goes stale */
	TimestampTz stale_since; /* 0 for the time of the commit */
	RowCounts counts;
} StatsDelta;

typedef struct TableStats
{
	StatsKey key;
	RowCounts counts;
	char *stale_reason; /* owned; NULL unless the copy is stale */
	TimestampTz stale_since;
	TransactionId reloaded_by; /* a prepared transaction whose commit ends that */

	/* The rest is not stored.  It belongs to stream_stats.c. */
	bool is_pending;
	StatsDelta pending;
	struct TableStats *next_pending;
	TransactionId logged_in; /* the streamed transaction that last set a delta aside */
	int logged_at; /* and where in its log */
	bool exists; /* while pruning */
} TableStats;

typedef struct SlotStats
{
	NameData slot;
	HTAB *tables; /* of TableStats */
	XLogRecPtr counted_to; /* the end of the last transaction that is included */
	int64 tables_after_pruning;
} SlotStats;

extern StatsKey stats_key(const char *schema, const char *table);
extern TableStats *slot_stats_enter(SlotStats *stats, const StatsKey *key);
extern void stats_file_read(SlotStats *stats, const char *slot, int elevel);
extern bool stats_file_write(const SlotStats *stats, int elevel);

#endif

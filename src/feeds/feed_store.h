/*
 * feed_store.h
 *		Keeps feeds in the system catalogs.
 */
#ifndef FILTERDECODE_FEED_STORE_H
#define FILTERDECODE_FEED_STORE_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "storage/lockdefs.h"
#include "utils/snapshot.h"

/* The name of the extension, of its schema and of its foreign-data wrapper. */
#define EXTENSION_NAME "filterdecode"

/* Tells apart the catalog rows that a feed has had.  All zero if there is no feed. */
typedef struct FeedStamp
{
	TransactionId xmin;
	ItemPointerData position;
} FeedStamp;

typedef struct Feed
{
	const char *name;
	List *options; /* DefElems, as they were given */
	List *memory; /* DefElems; see feed_memory.c */
	bool auto_identity; /* for feed_store_write(): that option is on */
} Feed;

typedef enum FeedChoice
{
	ALL_FEEDS,
	FEEDS_WITH_AUTO_IDENTITY,
} FeedChoice;

extern FeedStamp feed_store_stamp(const char *name, const SnapshotData *snapshot);
extern Feed *feed_store_read(const char *name);
extern Feed *feed_store_require(const char *name);
extern List *feed_store_names(FeedChoice choice);
extern char *feed_store_server_name(const char *name);

extern void feed_store_lock(const char *name, LOCKMODE mode);
extern void feed_store_write(const Feed *feed);
extern void feed_store_remove(const char *name);

/* Is there a feed with this stamp? */
static inline bool
feed_stamp_is_valid(FeedStamp stamp)
{
	return ItemPointerIsValid(&stamp.position);
}

/* Do two stamps stand for the same row, or both for none? */
static inline bool
feed_stamps_equal(FeedStamp a, FeedStamp b)
{
	return a.xmin == b.xmin && memcmp(&a.position, &b.position, sizeof(a.position)) == 0;
}

#endif

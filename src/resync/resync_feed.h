/*
 * resync_feed.h
 *		Limits a resync to what its slot's feed admits, or to one route of that.
 */
#ifndef FILTERDECODE_RESYNC_FEED_H
#define FILTERDECODE_RESYNC_FEED_H

#include "access/htup.h"

#include "base/event.h"

typedef struct ResyncFeed ResyncFeed;

extern ResyncFeed *resync_feed_open(const char *slot);
extern void resync_feed_choose_route(ResyncFeed *feed, const char *route);
extern bool resync_feed_suits_subscribers(const ResyncFeed *feed);
extern List *resync_feed_tables(ResyncFeed *feed);
extern void resync_feed_reload(ResyncFeed *feed);
extern List *resync_feed_routes(ResyncFeed *feed, List *relids);
extern bool resync_feed_streams(ResyncFeed *feed, Oid leaf);
extern bool resync_feed_admits(ResyncFeed *feed, Oid leaf, HeapTuple row);

#endif

/*
 * related_maps.h
 *		Keeps a stream's maps of parent tables in step with the WAL.
 */
#ifndef FILTERDECODE_RELATED_MAPS_H
#define FILTERDECODE_RELATED_MAPS_H

#include "replication/logical.h"

#include "related/map_set.h"
#include "related/row_bag.h"

typedef struct RelatedMaps
{
	LogicalDecodingContext *ctx;
	XLogRecPtr start_lsn; /* the end of the WAL when the stream began */
	bool drops_origins; /* the server has kept changes from us */
	MapSet *set;
	uint64 serial; /* of the LinkUse that it is compiled for */
	const char *problem; /* why it could not be loaded */
	XLogRecPtr retry_lsn; /* before which that is not tried again, but for DDL */

	/* For the transaction being decoded. */
	MemoryContext txn_context;
	List *rewritten; /* OIDs of tables */
	XLogRecPtr rewritten_to; /* the last of their rows */
	List *stale_leaves; /* OIDs of those that are stale on all routes */
	List *stale_reasons; /* for each */
	RowBag *held; /* see send_linked.c; NULL if there are none */
	CommandId held_at;
} RelatedMaps;

/* Where a copy is stale. */
typedef struct StaleRoutes
{
	const char *reason;
	bool is_all;
	List *routes; /* see map_set_route() */
} StaleRoutes;

extern RelatedMaps *related_maps_create(LogicalDecodingContext *ctx, const PlanEnv *env);
extern void related_maps_refresh(RelatedMaps *related);
extern bool related_maps_load(RelatedMaps *related, XLogRecPtr change);
extern void related_maps_change(RelatedMaps *related, Oid relid, XLogRecPtr lsn, Action action,
								HeapTuple old_tuple, HeapTuple new_tuple);
extern void related_maps_truncate(RelatedMaps *related, List *relids);
extern void related_maps_note_rewrite(RelatedMaps *related, Oid relid, XLogRecPtr lsn);
extern void related_maps_note_stale(RelatedMaps *related, Oid relid, const char *reason);
extern StaleRoutes related_maps_stale_routes(const RelatedLeaf *leaf);
extern bool related_maps_have_news(const RelatedMaps *related);
extern void related_maps_commit(RelatedMaps *related);

/* Do the rules have links, or have they had any since the maps were last refreshed? */
static inline bool
related_maps_are_needed(const RelatedMaps *related)
{
	return related->serial != 0 || ruleset_has_links(related->set->env->rules);
}

#endif

/*
 * resync_wal.h
 *		Carries a resync through the WAL, to one slot.
 */
#ifndef FILTERDECODE_RESYNC_WAL_H
#define FILTERDECODE_RESYNC_WAL_H

#include "access/htup.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* In the WAL, the letter is in upper case if the resync is of one route. */
typedef enum ResyncChunkKind
{
	CHUNK_TABLES = 't', /* the copies of these tables start afresh */
	CHUNK_ROWS = 'r', /* rows of one leaf */
	CHUNK_RETRACTIONS = 'x', /* rows that were sent but are gone by now */
	CHUNK_END = 'e', /* the last one, sent when writers have been stopped */
} ResyncChunkKind;

/* A decoded chunk.  Each stands alone, as other transactions can come between two. */
typedef struct ResyncChunk
{
	ResyncChunkKind kind;
	bool is_of_route; /* the resync is of one route only */
	Oid leaf;
	Oid top; /* the highest table above the leaf that is being resynced */
	char *payload;
	size_t size;
	size_t offset; /* how far it has been read */
} ResyncChunk;

typedef struct ResyncHeap ResyncHeap;

extern ResyncHeap *resync_heap_create(const char *slot, Oid namespace);
extern void resync_heap_put_tables(ResyncHeap *heap, List *relids, List *routes);
extern void resync_heap_put_row(ResyncHeap *heap, ResyncChunkKind kind, Oid top, Relation leaf,
								HeapTuple row);
extern void resync_heap_flush(ResyncHeap *heap);
extern uint64 resync_heap_bytes(const ResyncHeap *heap);
extern void resync_heap_finish(ResyncHeap *heap);

extern bool resync_is_heap(Relation relation);
extern bool resync_chunk_from_tuple(Relation relation, HeapTuple tuple, const char *slot,
									ResyncChunk *chunk);
extern List *resync_chunk_tables(const ResyncChunk *chunk, List **routes);
extern bool resync_chunk_next_row(ResyncChunk *chunk, HeapTuple row);

#endif

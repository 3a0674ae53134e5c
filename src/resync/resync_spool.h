/*
 * resync_spool.h
 *		Keeps a resync's chunks on disk until its last one has come.
 */
#ifndef FILTERDECODE_RESYNC_SPOOL_H
#define FILTERDECODE_RESYNC_SPOOL_H

#include "replication/reorderbuffer.h"

#include "resync/resync_wal.h"

typedef struct ResyncSpool ResyncSpool;

extern ResyncSpool *resync_spool_create(void);
extern void resync_spool_put(ResyncSpool *spool, const ReorderBufferTXN *txn,
							 const ResyncChunk *chunk);
extern bool resync_spool_take(ResyncSpool *spool, const ReorderBufferTXN *txn, ResyncChunk *chunk);
extern void resync_spool_discard(ResyncSpool *spool, const ReorderBufferTXN *txn);

#endif

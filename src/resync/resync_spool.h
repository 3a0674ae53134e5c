/*
 * resync_spool.h
 *		Keeps a resync's parcels on disk until its last one has come.
 */
#ifndef FILTERDECODE_RESYNC_SPOOL_H
#define FILTERDECODE_RESYNC_SPOOL_H

#include "replication/reorderbuffer.h"

#include "resync/resync_wal.h"

typedef struct Holdback Holdback;

extern Holdback *holdback_create(void);
extern void holdback_put(Holdback *holdback, const ReorderBufferTXN *txn, const Parcel *parcel);
extern bool holdback_take(Holdback *holdback, const ReorderBufferTXN *txn, Parcel *parcel);
extern void holdback_discard(Holdback *holdback, const ReorderBufferTXN *txn);

#endif

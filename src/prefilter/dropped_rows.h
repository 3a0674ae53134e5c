/*
 * dropped_rows.h
 *		What has been dropped from each open transaction.
 */
#ifndef FILTERDECODE_DROPPED_ROWS_H
#define FILTERDECODE_DROPPED_ROWS_H

#include "replication/reorderbuffer.h"

#include "prefilter/screen.h"

typedef struct DroppedRows DroppedRows;

/* The transaction or subtransaction of an XID, or NULL if the reorder buffer has none. */
static inline ReorderBufferTXN *
reorder_buffer_find(ReorderBuffer *buffer, TransactionId xid)
{
	/* The server exports no look-up, but each one leaves its result here. */
	if (buffer->by_txn_last_xid != xid)
		(void) ReorderBufferXidHasCatalogChanges(buffer, xid);
	return buffer->by_txn_last_xid == xid ? buffer->by_txn_last_txn : NULL;
}

extern DroppedRows *dropped_rows_create(ReorderBuffer *buffer);
extern bool dropped_rows_is_empty(DroppedRows *dropped);
extern bool dropped_rows_follow_chunks(DroppedRows *dropped, TransactionId xid,
									   const WalChange *change);
extern bool dropped_rows_add(DroppedRows *dropped, const ReorderBufferTXN *txn, XLogRecPtr lsn,
							 const WalChange *change, Screen *screen, uint64 epoch);
extern int64 dropped_rows_take(DroppedRows *dropped, const ReorderBufferChange *change);
extern bool dropped_rows_leave_nothing(DroppedRows *dropped, const ReorderBufferTXN *txn);
extern void dropped_rows_count(DroppedRows *dropped, const ReorderBufferTXN *txn,
							   StreamStats *stats);

#endif

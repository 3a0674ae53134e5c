/*
 * concurrent_abort.h
 *		Reading the catalogs as seen by a transaction that may yet abort.
 */
#ifndef FILTERDECODE_CONCURRENT_ABORT_H
#define FILTERDECODE_CONCURRENT_ABORT_H

extern TransactionId inflight_begin_reading(void);
extern void inflight_end_reading(TransactionId xid);

#endif

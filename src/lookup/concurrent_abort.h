/*
 * concurrent_abort.h
 *		Reading the catalogs as seen by a transaction that may yet abort.
 */
#ifndef FILTERDECODE_CONCURRENT_ABORT_H
#define FILTERDECODE_CONCURRENT_ABORT_H

extern TransactionId concurrent_abort_suspend(void);
extern bool concurrent_abort_stop_checking(TransactionId top);
extern void concurrent_abort_resume(TransactionId xid);

#endif

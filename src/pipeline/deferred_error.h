/*
 * deferred_error.h
 *		Holds back the errors of a transaction that may yet abort.
 */
#ifndef FILTERDECODE_DEFERRED_ERROR_H
#define FILTERDECODE_DEFERRED_ERROR_H

#include "replication/reorderbuffer.h"

typedef struct Complaint
{
	int sqlstate;
	XLogRecPtr lsn;
	const char *message;
	const char *detail;
	const char *hint;
} Complaint;

extern bool postpone_has_complaint(const ReorderBufferTXN *subtransaction);
extern void postpone_add(ReorderBufferTXN *subtransaction, const Complaint *complaint,
						 MemoryContext parent);
extern const Complaint *postpone_first(ReorderBufferTXN *txn);
extern void postpone_discard(ReorderBufferTXN *txn);

#endif

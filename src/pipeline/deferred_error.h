/*
 * deferred_error.h
 *		Holds back the errors of a transaction that may yet abort.
 */
#ifndef FILTERDECODE_DEFERRED_ERROR_H
#define FILTERDECODE_DEFERRED_ERROR_H

#include "replication/reorderbuffer.h"

typedef struct DeferredError
{
	int sqlstate;
	XLogRecPtr lsn;
	const char *message;
	const char *detail;
	const char *hint;
} DeferredError;

extern bool deferred_error_exists(const ReorderBufferTXN *subtransaction);
extern void deferred_error_add(ReorderBufferTXN *subtransaction, const DeferredError *rejection,
							   MemoryContext parent);
extern const DeferredError *deferred_error_first(ReorderBufferTXN *txn);
extern void deferred_error_discard(ReorderBufferTXN *txn);

#endif

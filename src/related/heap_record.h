/*
 * heap_record.h
 *		Reads the row changes in a WAL record.
 */
#ifndef FILTERDECODE_HEAP_RECORD_H
#define FILTERDECODE_HEAP_RECORD_H

#include "access/xlogreader.h"

#include "base/action.h"
#include "base/compat.h"

typedef struct HeapChange
{
	Action action;
	HeapTuple old; /* either may be NULL */
	HeapTuple new;
	bool old_is_whole; /* as under REPLICA IDENTITY FULL */
	bool kills_insert; /* it takes back the speculative insert of ON CONFLICT */
} HeapChange;

extern bool heap_record_file(XLogReaderState *record, CompatFile *file);
extern List *heap_record_changes(XLogReaderState *record);

#endif

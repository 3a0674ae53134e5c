/*
 * heap_record.c
 *		Reads the row changes in a WAL record.
 *
 * The server's own decoding of them can only fill a reorder buffer.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/htup_details.h"

#include "related/heap_record.h"

/* Makes a tuple of the parts that the WAL has of it. */
static HeapTuple
make_tuple(xl_heap_header fields, const char *data, Size size)
{
	HeapTuple tuple = palloc0(HEAPTUPLESIZE + SizeofHeapTupleHeader + size);

	tuple->t_len = SizeofHeapTupleHeader + size;
	tuple->t_data = (HeapTupleHeader) ((char *) tuple + HEAPTUPLESIZE);
	tuple->t_data->t_infomask2 = fields.t_infomask2;
	tuple->t_data->t_infomask = fields.t_infomask;
	tuple->t_data->t_hoff = fields.t_hoff;
	memcpy((char *) tuple->t_data + SizeofHeapTupleHeader, data, size);
	return tuple;
}

/* Reads a tuple that has an xl_heap_header, which may be unaligned. */
static HeapTuple
read_tuple(const char *data, Size size)
{
	xl_heap_header fields;

	Assert(size >= SizeOfHeapHeader);
	memcpy(&fields, data, SizeOfHeapHeader);
	return make_tuple(fields, data + SizeOfHeapHeader, size - SizeOfHeapHeader);
}

/* The new row of an insert or an update. */
static HeapTuple
new_tuple(XLogReaderState *record)
{
	Size size;
	const char *data = XLogRecGetBlockData(record, 0, &size);

	return read_tuple(data, size);
}

/* The old row of an update or a delete, which follows the record's fixed part. */
static HeapTuple
old_tuple(XLogReaderState *record, Size offset)
{
	return read_tuple(XLogRecGetData(record) + offset, XLogRecGetDataLen(record) - offset);
}

/* Appends a change to a list. */
static List *
add_change(List *changes, HeapChange change)
{
	return lappend(changes, memcpy(palloc(sizeof(change)), &change, sizeof(change)));
}

/* The changes of a multi-insert. */
static List *
read_multi_insert(XLogReaderState *record)
{
	const xl_heap_multi_insert *insert = (xl_heap_multi_insert *) XLogRecGetData(record);
	const char *data = XLogRecGetBlockData(record, 0, NULL);
	List *changes = NIL;

	for (int i = 0; i < insert->ntuples; i++)
	{
		const xl_multi_insert_tuple *row = (xl_multi_insert_tuple *) SHORTALIGN(data);
		xl_heap_header fields = {row->t_infomask2, row->t_infomask, row->t_hoff};

		data = (const char *) row + SizeOfMultiInsertTuple;
		changes =
			add_change(changes,
					   (HeapChange){ACTION_INSERT, .new = make_tuple(fields, data, row->datalen)});
		data += row->datalen;
	}
	return changes;
}

/* The change of an update. */
static HeapChange
read_update(XLogReaderState *record)
{
	uint8 flags = ((xl_heap_update *) XLogRecGetData(record))->flags;

	return (HeapChange){ACTION_UPDATE,
						flags & XLH_UPDATE_CONTAINS_OLD ? old_tuple(record, SizeOfHeapUpdate)
														: NULL,
						new_tuple(record),
						.old_is_whole = flags & XLH_UPDATE_CONTAINS_OLD_TUPLE};
}

/* The change of a delete. */
static HeapChange
read_delete(XLogReaderState *record)
{
	uint8 flags = ((xl_heap_delete *) XLogRecGetData(record))->flags;

	return (HeapChange){ACTION_DELETE,
						flags & XLH_DELETE_CONTAINS_OLD ? old_tuple(record, SizeOfHeapDelete)
														: NULL,
						.old_is_whole = flags & XLH_DELETE_CONTAINS_OLD_TUPLE,
						.kills_insert = flags & XLH_DELETE_IS_SUPER};
}

/* The operation of a heap record. */
static uint8
operation(XLogReaderState *record)
{
	return XLogRecGetInfo(record) & XLOG_HEAP_OPMASK;
}

/* Does a record change rows?  If so, sets the file that they are in. */
bool
heap_record_file(XLogReaderState *record, CompatFile *file)
{
	uint8 kind = operation(record);
	bool is_multiple = XLogRecGetRmid(record) == RM_HEAP2_ID && kind == XLOG_HEAP2_MULTI_INSERT;
	bool is_single = XLogRecGetRmid(record) == RM_HEAP_ID &&
					 (kind == XLOG_HEAP_INSERT || kind == XLOG_HEAP_DELETE ||
					  kind == XLOG_HEAP_UPDATE || kind == XLOG_HEAP_HOT_UPDATE);

	if (is_multiple || is_single)
		XLogRecGetBlockTag(record, 0, file, NULL, NULL);
	return is_multiple || is_single;
}

/* The HeapChanges of such a record, which must be for a table that is logically logged. */
List *
heap_record_changes(XLogReaderState *record)
{
	if (XLogRecGetRmid(record) == RM_HEAP2_ID)
		return read_multi_insert(record);
	if (operation(record) == XLOG_HEAP_INSERT)
		return add_change(NIL, (HeapChange){ACTION_INSERT, .new = new_tuple(record)});
	return add_change(NIL,
					  operation(record) == XLOG_HEAP_DELETE ? read_delete(record)
															: read_update(record));
}

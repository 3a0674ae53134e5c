/*
 * resync_wal.c
 *		Carries a resync through the WAL, to one slot.
 *
 * The resync heap is a table that is created, filled and dropped in one
 * transaction.  Each of its rows is a chunk, which holds about a page of the
 * resynced rows.  It has pg_class.relrewrite set, so the server hides it from
 * plugins that do not ask for table rewrites.  A logical message would be
 * simpler, but every slot can read those and every role can forge them.
 *
 * What the WAL holds must stay readable by later releases: give a chunk with
 * a new layout a new kind.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "catalog/toasting.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "base/event.h"
#include "lookup/rel_lookup.h"
#include "resync/resync_wal.h"

/* The heap's relrewrite.  A real rewrite has its table's OID there, never an index's. */
#define RESYNC_HEAP_MARK ClassOidIndexId

/* The payload of a chunk that fills a page. */
#define FULL_PAYLOAD (TOAST_TUPLE_TARGET_MAIN - 256)

/* Only the WAL is ever read, and a crash would leave the table's files behind. */
#define MAX_STORED_BYTES (16 * 1024 * 1024)

/* Leaves room for the headers that a row gets on its way. */
#define MAX_ROW_BYTES (MaxAllocSize - 2 * BLCKSZ)

enum
{
	COLUMN_SLOT,
	COLUMN_KIND,
	COLUMN_LEAF,
	COLUMN_TOP,
	COLUMN_PAYLOAD,
	NUM_COLUMNS,
};

struct ResyncHeap
{
	Relation relation;
	NameData slot;
	bool is_of_route;
	uint64 bytes; /* of all payloads */
	uint64 stored_bytes; /* of those still in the table */

	/* The chunk being filled. */
	ResyncChunkKind kind;
	Oid leaf;
	Oid top;
	StringInfoData payload; /* a bytea, header included */
};

/* Returns the resync heap's tuple descriptor. */
static TupleDesc
resync_heap_columns(void)
{
	TupleDesc desc = CreateTemplateTupleDesc(NUM_COLUMNS);

	TupleDescInitEntry(desc, COLUMN_SLOT + 1, "slot", NAMEOID, -1, 0);
	TupleDescInitEntry(desc, COLUMN_KIND + 1, "kind", CHAROID, -1, 0);
	TupleDescInitEntry(desc, COLUMN_LEAF + 1, "leaf", OIDOID, -1, 0);
	TupleDescInitEntry(desc, COLUMN_TOP + 1, "top", OIDOID, -1, 0);
	TupleDescInitEntry(desc, COLUMN_PAYLOAD + 1, "payload", BYTEAOID, -1, 0);
	TupleDescAttr(desc, COLUMN_PAYLOAD)->attstorage = TYPSTORAGE_EXTERNAL;
	return desc;
}

/* Creates the heap and its TOAST table, both marked as the target of a rewrite. */
static Oid
create_table(Oid namespace)
{
	Datum option =
		CStringGetTextDatum(psprintf("toast_tuple_target=%d", (int) TOAST_TUPLE_TARGET_MAIN));
	Oid relid =
		heap_create_with_catalog(psprintf("resync_%u", GetTopTransactionId()),
								 namespace,
								 InvalidOid,
								 InvalidOid,
								 InvalidOid,
								 InvalidOid,
								 GetUserId(),
								 HEAP_TABLE_AM_OID,
								 resync_heap_columns(),
								 NIL,
								 RELKIND_RELATION,
								 RELPERSISTENCE_PERMANENT,
								 false,
								 false,
								 ONCOMMIT_NOOP,
								 PointerGetDatum(
									 construct_array(&option, 1, TEXTOID, -1, false, TYPALIGN_INT)),
								 false,
								 false,
								 true,
								 RESYNC_HEAP_MARK,
								 NULL);

	CommandCounterIncrement();

	/* Unless its TOAST table is marked too, other slots collect its values. */
	NewHeapCreateToastTable(relid, (Datum) 0, AccessExclusiveLock, RESYNC_HEAP_MARK);
	CommandCounterIncrement();
	return relid;
}

/* Creates a resync heap whose chunks only the named slot will deliver. */
ResyncHeap *
resync_heap_create(const char *slot, Oid namespace)
{
	ResyncHeap *heap = palloc0(sizeof(ResyncHeap));

	heap->relation = table_open(create_table(namespace), AccessExclusiveLock);
	namestrcpy(&heap->slot, slot);
	initStringInfo(&heap->payload);
	heap->payload.len = VARHDRSZ;
	return heap;
}

/* Inserts the chunk that is being filled, and empties the table when it has grown large. */
static void
write_chunk(ResyncHeap *heap)
{
	Datum values[NUM_COLUMNS] = {
		[COLUMN_SLOT] = NameGetDatum(&heap->slot),
		[COLUMN_KIND] =
			CharGetDatum((char) (heap->is_of_route ? pg_ascii_toupper(heap->kind) : heap->kind)),
		[COLUMN_LEAF] = ObjectIdGetDatum(heap->leaf),
		[COLUMN_TOP] = ObjectIdGetDatum(heap->top),
		[COLUMN_PAYLOAD] = PointerGetDatum(heap->payload.data),
	};
	bool nulls[NUM_COLUMNS] = {0};
	HeapTuple tuple;

	SET_VARSIZE(heap->payload.data, heap->payload.len);
	tuple = heap_form_tuple(RelationGetDescr(heap->relation), values, nulls);
	heap_insert(heap->relation, tuple, GetCurrentCommandId(true), HEAP_INSERT_SKIP_FSM, NULL);
	heap_freetuple(tuple);
	heap->bytes += heap->payload.len;
	heap->stored_bytes += heap->payload.len;
	heap->payload.len = VARHDRSZ;

	if (heap->stored_bytes >= MAX_STORED_BYTES)
	{
		heap_truncate_one_rel(heap->relation);
		heap->stored_bytes = 0;
	}
}

/* Writes the chunk that is being filled, if there is one. */
void
resync_heap_flush(ResyncHeap *heap)
{
	if (heap->payload.len > VARHDRSZ)
		write_chunk(heap);
}

/* Returns the size of all the chunks written so far. */
uint64
resync_heap_bytes(const ResyncHeap *heap)
{
	return heap->bytes;
}

/* Appends a route's type and value to a payload. */
static void
append_route(StringInfo payload, const TableRoute *route)
{
	bool isnull = !OidIsValid(route->type) || route->value.state != CELL_VALUE;
	int16 length = 0;
	bool by_value = false;
	char *end;

	if (!isnull)
		get_typlenbyval(route->type, &length, &by_value);
	appendBinaryStringInfo(payload, (const char *) &route->type, sizeof(Oid));
	enlargeStringInfo(payload,
					  (int) datumEstimateSpace(route->value.value, isnull, by_value, length));
	end = payload->data + payload->len;
	datumSerialize(route->value.value, isnull, by_value, length, &end);
	payload->len = (int) (end - payload->data);
}

/*
 * Writes the chunk that lists the tables whose copies start afresh.  Unless "routes"
 * is NIL, only one route of them does, and it has a TableRoute for each.
 */
void
resync_heap_put_tables(ResyncHeap *heap, List *relids, List *routes)
{
	ListCell *cell;

	resync_heap_flush(heap);
	heap->kind = CHUNK_TABLES;
	heap->is_of_route = routes != NIL;
	foreach (cell, relids)
	{
		appendBinaryStringInfo(&heap->payload, (char *) &lfirst_oid(cell), sizeof(Oid));
		if (routes != NIL)
			append_route(&heap->payload, list_nth(routes, foreach_current_index(cell)));
	}
	resync_heap_flush(heap);
}

/*
 * Returns where the next row of a payload starts: after its length, and aligned
 * so that it can be read in place.
 */
static size_t
row_start(size_t offset)
{
	return MAXALIGN(offset + sizeof(uint32));
}

/* Returns a copy of a row with its TOAST values inline, less those of dropped columns. */
static HeapTuple
flatten(Relation leaf, HeapTuple row)
{
	TupleDesc desc = RelationGetDescr(leaf);
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));
	Size size = row->t_len;

	heap_deform_tuple(row, desc, values, nulls);
	for (int i = 0; i < desc->natts; i++)
	{
		nulls[i] |= TupleDescAttr(desc, i)->attisdropped;
		if (!nulls[i] && TupleDescAttr(desc, i)->attlen == -1)
			size += toast_datum_size(values[i]);
	}
	if (size > MAX_ROW_BYTES)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot resync table \"%s\"",
					   rel_label(rel_require(RelationGetRelid(leaf)))),
				errdetail("One of its rows is stored in 1 GB or more."),
				errhint("Load it with filterdecode.snapshot()."));
	return toast_flatten_tuple(heap_form_tuple(desc, values, nulls), desc);
}

/* Adds a row or a retraction to the current chunk, or to a new one if it does not fit there. */
void
resync_heap_put_row(ResyncHeap *heap, ResyncChunkKind kind, Oid top, Relation leaf, HeapTuple row)
{
	HeapTuple flat = HeapTupleHasExternal(row) ? flatten(leaf, row) : row;
	StringInfo payload = &heap->payload;

	Assert(kind == CHUNK_ROWS || kind == CHUNK_RETRACTIONS);
	if (heap->kind != kind || heap->leaf != RelationGetRelid(leaf) ||
		row_start(payload->len) + flat->t_len > FULL_PAYLOAD)
		resync_heap_flush(heap);
	heap->kind = kind;
	heap->leaf = RelationGetRelid(leaf);
	heap->top = top;

	appendStringInfoSpaces(payload,
						   (int) (row_start(payload->len) - sizeof(uint32) - payload->len));
	appendBinaryStringInfo(payload, (char *) &flat->t_len, sizeof(uint32));
	appendBinaryStringInfo(payload, (char *) flat->t_data, (int) flat->t_len);
	if (flat != row)
		heap_freetuple(flat);
}

/* Writes the last chunk, and drops the table. */
void
resync_heap_finish(ResyncHeap *heap)
{
	ObjectAddress table;

	resync_heap_flush(heap);
	heap->kind = CHUNK_END;
	heap->leaf = InvalidOid;
	write_chunk(heap);

	ObjectAddressSet(table, RelationRelationId, RelationGetRelid(heap->relation));
	table_close(heap->relation, NoLock);
	CommandCounterIncrement();
	performDeletion(&table, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}

/* Is it the heap of a resync for any slot, rather than of a table rewrite? */
bool
resync_is_heap(Relation relation)
{
	return relation->rd_rel->relrewrite == RESYNC_HEAP_MARK;
}

/* Reads a decoded insert as a chunk.  Returns false unless it is one, and for this slot. */
bool
resync_chunk_from_tuple(Relation relation, HeapTuple tuple, const char *slot, ResyncChunk *chunk)
{
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];
	bytea *payload;
	unsigned char kind;

	if (!resync_is_heap(relation) || RelationGetNumberOfAttributes(relation) != NUM_COLUMNS)
		return false;
	heap_deform_tuple(tuple, RelationGetDescr(relation), values, nulls);
	if (namestrcmp(DatumGetName(values[COLUMN_SLOT]), slot) != 0)
		return false;

	/* The copy is aligned, and has a full header. */
	payload = DatumGetByteaPCopy(values[COLUMN_PAYLOAD]);
	kind = DatumGetChar(values[COLUMN_KIND]);
	*chunk = (ResyncChunk){
		.kind = pg_ascii_tolower(kind),
		.is_of_route = pg_ascii_tolower(kind) != kind,
		.leaf = DatumGetObjectId(values[COLUMN_LEAF]),
		.top = DatumGetObjectId(values[COLUMN_TOP]),
		.payload = (char *) payload,
		.size = VARSIZE(payload),
		.offset = VARHDRSZ,
	};
	return true;
}

/* Reads an OID, which need not be aligned, and moves past it. */
static Oid
read_oid(char **position)
{
	Oid oid;

	memcpy(&oid, *position, sizeof(Oid));
	*position += sizeof(Oid);
	return oid;
}

/* Returns what resync_heap_put_tables() was given for a CHUNK_TABLES. */
List *
resync_chunk_tables(const ResyncChunk *chunk, List **routes)
{
	char *position = chunk->payload + VARHDRSZ;
	List *relids = NIL;

	Assert(chunk->kind == CHUNK_TABLES);
	*routes = NIL;
	while (position < chunk->payload + chunk->size)
	{
		TableRoute *route;
		bool isnull;

		relids = lappend_oid(relids, read_oid(&position));
		if (!chunk->is_of_route)
			continue;
		route = palloc(sizeof(TableRoute));
		route->relid = llast_oid(relids);
		route->type = read_oid(&position);
		route->value.value = datumRestore(&position, &isnull);
		route->value.state = isnull ? CELL_NULL : CELL_VALUE;
		*routes = lappend(*routes, route);
	}
	return relids;
}

/* Points "row" into the chunk, or returns false at its end. */
bool
resync_chunk_next_row(ResyncChunk *chunk, HeapTuple row)
{
	char *start;

	if (chunk->offset >= chunk->size)
		return false;
	start = chunk->payload + row_start(chunk->offset);
	*row = (HeapTupleData){.t_len = *(uint32 *) (start - sizeof(uint32)),
						   .t_data = (HeapTupleHeader) start};
	chunk->offset = row_start(chunk->offset) + row->t_len;
	Assert(chunk->offset <= chunk->size);
	return true;
}

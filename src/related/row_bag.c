/*
 * row_bag.c
 *		Rows of any tables that are kept for later, and found by some of their columns.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "related/row_bag.h"

/* Creates an empty bag, which counts against a budget. */
RowBag *
row_bag_create(const MemoryBudget *budget)
{
	MemoryContext previous = MemoryContextSwitchTo(
		AllocSetContextCreate(budget->context, "filterdecode rows", ALLOCSET_DEFAULT_SIZES));
	RowBag *bag = palloc0(sizeof(RowBag));

	bag->keys =
		key_map_create(list_make1(makeNullConst(BYTEAOID, -1, InvalidOid)), EQUAL_BY_IMAGE, budget);
	MemoryContextSwitchTo(previous);
	return bag;
}

/* Frees a bag. */
void
row_bag_free(RowBag *bag)
{
	MemoryContextDelete(bag->keys->context);
}

/* Appends the size of a column's value, which is -1 for NULL, and then its bytes. */
static void
append_value(StringInfo key, TupleTableSlot *row, int attnum)
{
	Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, attnum - 1);
	bool isnull;
	Datum value = slot_getattr(row, attnum, &isnull);
	const char *data = column->attbyval ? (char *) &value : DatumGetPointer(value);
	int size = column->attbyval ? (int) sizeof(value) : column->attlen;

	if (isnull || column->attisdropped)
		size = -1;
	else if (column->attlen == -1)
	{
		struct varlena *plain = PG_DETOAST_DATUM_PACKED(value);

		data = VARDATA_ANY(plain);
		size = VARSIZE_ANY_EXHDR(plain);
	}
	appendBinaryStringInfo(key, (char *) &size, sizeof(size));
	if (size > 0)
		appendBinaryStringInfo(key, data, size);
}

/* A bytea that is the same for two rows only if their tables and these columns' values are. */
static Datum
row_key(Oid relid, TupleTableSlot *row, const Bitmapset *attnums)
{
	StringInfoData key;

	initStringInfo(&key);
	appendStringInfoSpaces(&key, VARHDRSZ);
	appendBinaryStringInfo(&key, (char *) &relid, sizeof(relid));
	for (int attnum = -1; (attnum = bms_next_member(attnums, attnum)) >= 0;)
		append_value(&key, row, attnum);
	SET_VARSIZE(key.data, key.len);
	return PointerGetDatum(key.data);
}

/* Adds a copy of a row, to be found by these columns.  TOAST pointers in others stay so. */
BagRow *
row_bag_add(RowBag *bag, Oid relid, TupleTableSlot *row, const Bitmapset *attnums)
{
	Datum key = row_key(relid, row, attnums);
	KeyNode *node = key_map_node(bag->keys, key_map_enter(bag->keys, &key));
	MemoryContext previous = MemoryContextSwitchTo(bag->keys->context);
	BagRow *kept = palloc(sizeof(BagRow));

	slot_getallattrs(row);
	*kept = (BagRow){relid,
					 heap_form_tuple(row->tts_tupleDescriptor, row->tts_values, row->tts_isnull),
					 .previous = node->parent};
	bag->rows = lappend(bag->rows, kept);
	node->parent = kept->number = list_length(bag->rows);
	MemoryContextSwitchTo(previous);
	memory_budget_check(bag->keys->budget);
	return kept;
}

/* Takes out a row that has these columns of another, and returns its tuple, or NULL. */
HeapTuple
row_bag_take(RowBag *bag, Oid relid, TupleTableSlot *row, const Bitmapset *attnums)
{
	Datum key = row_key(relid, row, attnums);
	NodeId id = key_map_find(bag->keys, &key);
	KeyNode *node = id != NO_NODE ? key_map_node(bag->keys, id) : NULL;
	BagRow *kept;

	if (node == NULL || node->parent == 0)
		return NULL;
	kept = list_nth(bag->rows, (int) node->parent - 1);
	node->parent = kept->previous;
	kept->is_taken = true;
	return kept->tuple;
}

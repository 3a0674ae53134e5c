/*
 * row_bag.h
 *		Rows of any tables that are kept for later, and found by some of their columns.
 */
#ifndef FILTERDECODE_ROW_BAG_H
#define FILTERDECODE_ROW_BAG_H

#include "executor/tuptable.h"

#include "related/key_map.h"

typedef struct BagRow
{
	Oid relid;
	HeapTuple tuple;
	uint32 number; /* in the order of their coming, from 1 */
	uint32 previous; /* the number of an earlier one with the same key, or 0 */
	int rank; /* the caller's */
	bool is_taken;
} BagRow;

typedef struct RowBag
{
	KeyMap *keys; /* a node's "parent" is the number of its last row, or 0 */
	List *rows; /* of BagRow */
} RowBag;

extern RowBag *row_bag_create(const MemoryBudget *budget);
extern void row_bag_free(RowBag *bag);
extern BagRow *row_bag_add(RowBag *bag, Oid relid, TupleTableSlot *row, const Bitmapset *attnums);
extern HeapTuple row_bag_take(RowBag *bag, Oid relid, TupleTableSlot *row,
							  const Bitmapset *attnums);

#endif

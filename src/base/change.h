/*
 * change.h
 *		A change to one row, wherever it comes from.
 */
#ifndef FILTERDECODE_CHANGE_H
#define FILTERDECODE_CHANGE_H

#include "executor/tuptable.h"

#include "base/event.h"

/* Rows are in the leaf's layout, and deformed only as far as they are read. */
typedef struct Change
{
	Action action;
	TupleTableSlot *old_row; /* NULL for an update that left the identity alone */
	TupleTableSlot *new_row;

	/*
	 * NULL if the new row is whole.  Otherwise, by attnum - 1, CELL_UNKNOWN
	 * marks a TOAST pointer that must not be followed and CELL_CARRIED a value
	 * that was taken from the old row.
	 */
	const CellState *toast;
	bool resync;
	bool retraction; /* takes back an insert of the same resync */
} Change;

/* The row that holds the identity columns as they were before the change. */
static inline TupleTableSlot *
change_identity_row(const Change *change)
{
	return change->old_row ? change->old_row : change->new_row;
}

#endif

/*
 * screen.h
 *		Tells which of a table's changes are sure to give no event.
 */
#ifndef FILTERDECODE_SCREEN_H
#define FILTERDECODE_SCREEN_H

#include "base/wal_change.h"
#include "plan/table_plan.h"
#include "prefilter/quick_filter.h"

/* It has copies of what it needs, since a plan can be freed at any time. */
typedef struct Screen
{
	int idle_actions; /* those that give no event, whatever the row */
	QuickFilter *filters[NUM_ROW_ACTIONS]; /* for the others */
	TupleDesc desc;
	bool has_identity_index;
	List *index_columns; /* of that */
	List *toastable_inputs; /* attnums that a filter or a route reads */

	Shape *counted_as; /* has only its names; NULL if the table has no statistics */
	StatsRef stats;

	/* These belong to dropped_rows.c. */
	TransactionId last_xid;
	int last_witness;
} Screen;

extern Screen *screen_for_table(const TablePlan *plan);
extern Screen *screen_for_toast(void);
extern bool screen_stops(Screen *screen, XLogReaderState *record, const WalChange *change);

#endif

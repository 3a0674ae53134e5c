/*
 * snapshot_scan.h
 *		Reads the rows of one leaf that its rules might admit.
 */
#ifndef FILTERDECODE_SNAPSHOT_SCAN_H
#define FILTERDECODE_SNAPSHOT_SCAN_H

#include "executor/execdesc.h"

#include "plan/table_plan.h"

extern QueryDesc *snapshot_scan_begin(const TablePlan *plan, Snapshot snapshot);
extern void snapshot_scan_end(QueryDesc *scan);

/* In the leaf's layout, with NULL for columns that no rule reads; NULL at the end. */
static inline TupleTableSlot *
snapshot_scan_next(QueryDesc *scan)
{
	MemoryContext previous = MemoryContextSwitchTo(scan->estate->es_query_cxt);
	TupleTableSlot *row;

	ResetPerTupleExprContext(scan->estate);
	row = ExecProcNode(scan->planstate);
	MemoryContextSwitchTo(previous);
	return TupIsNull(row) ? NULL : row;
}

#endif

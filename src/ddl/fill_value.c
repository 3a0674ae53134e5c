/*
 * fill_value.c
 *		Computes what a new output column holds in a table's old rows.
 *
 * Without a rewrite, a new column has the same value in all of them.  So has any
 * expression that reads only such columns, be it a mask or a query's.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "base/try_catch.h"
#include "ddl/fill_value.h"

/* The arguments and result of evaluate_fill(). */
typedef struct FillEvaluation
{
	const CompiledExpr *column;
	TupleTableSlot *row;
	Cell result;
} FillEvaluation;

/* The latest missing value of a column, or NULL. */
static const MissingValue *
find_missing_value(const RelationHistory *history, int attnum)
{
	ListCell *cell;

	foreach (cell, history->missing_values)
		if (((MissingValue *) lfirst(cell))->attnum == attnum)
			return lfirst(cell);
	return NULL;
}

/* Puts in a row the values of an expression's inputs.  Returns false unless all are known. */
static bool
store_inputs(TupleTableSlot *row, const CompiledExpr *column, const RelationHistory *history)
{
	for (int attnum = -1; (attnum = bms_next_member(column->inputs, attnum)) >= 0;)
	{
		const MissingValue *missing = find_missing_value(history, attnum);

		if (missing != NULL &&
			missing->type != TupleDescAttr(row->tts_tupleDescriptor, attnum - 1)->atttypid)
			return false;
		row->tts_isnull[attnum - 1] = missing == NULL;
		row->tts_values[attnum - 1] = missing ? missing->value : (Datum) 0;
	}
	return true;
}

/* Evaluates an output column, and copies the result out of the plan, for try_catch(). */
static void
evaluate_fill(void *arg)
{
	FillEvaluation *fill = arg;
	Cell cell = expr_evaluate(fill->column, fill->row);

	if (cell.state == CELL_VALUE)
		cell.value = datumCopy(cell.value, fill->column->by_value, fill->column->length);
	fill->result = cell;
}

/* Does an output column read none of the columns that the table had before? */
static bool
reads_only_new_columns(const CompiledExpr *column, const RelationHistory *history)
{
	int first = bms_next_member(column->inputs, -1);

	return first < 0 || (history != NULL && history->existed && first > history->old_natts);
}

/*
 * Returns for each output column the value that it has in all old rows, or
 * CELL_UNKNOWN.  Returns NULL if all are unknown.  "history" may be NULL.
 */
Cell *
fill_values(const TablePlan *plan, const RulePlan *rule, const RelationHistory *history)
{
	TupleTableSlot *row = NULL;
	Cell *fills = NULL;

	for (int i = 0; i < rule->columns.count; i++)
	{
		FillEvaluation fill = {&rule->columns.columns[i], .result.state = CELL_UNKNOWN};

		if (!reads_only_new_columns(fill.column, history))
			continue;
		if (fills == NULL)
		{
			row = MakeSingleTupleTableSlot(plan->new_slot->tts_tupleDescriptor,
										   plan->new_slot->tts_ops);
			(void) ExecStoreAllNullTuple(row);
			fills = palloc(rule->columns.count * sizeof(Cell));
			for (int j = 0; j < rule->columns.count; j++)
				fills[j] = fill.result;
		}

		fill.row = row;
		if (store_inputs(row, fill.column, history))
			(void) try_catch(evaluate_fill,
							 &fill,
							 CATCH_SERVER_ERRORS | CATCH_IN_SUBXACT | CATCH_FIXED_GUCS |
								 CATCH_UNCLASSIFIED);
		fills[i] = fill.result;
	}
	if (row != NULL)
		ExecDropSingleTupleTableSlot(row);
	return fills;
}

/*
 * rowfilter.h
 *		Verdicts on old and new rows, and the rewriting of UPDATEs.
 */
#ifndef FILTERDECODE_ROWFILTER_H
#define FILTERDECODE_ROWFILTER_H

#include "expr/expr_eval.h"
#include "replident.h"

typedef struct RowFilter
{
	CompiledExpr *predicates[NUM_ROW_ACTIONS]; /* NULL admits every row */
	bool judges_old_row[NUM_ROW_ACTIONS]; /* its inputs are in the identity */
	CompiledExpr *route;
	Bitmapset *link_columns; /* if not NULL, a row must be admitted by its parent too */
	bool is_routed_by_link;
	List *link_signature; /* the link's columns, then see link_signature() */
	const pg_tz *time_zone; /* of the link's conditions */
	bool may_raise;
} RowFilter;

/* What the consumer must do: remove the old row, write the new, or both. */
typedef struct Verdict
{
	bool removes;
	bool writes;
	EventKind write_kind;
	Cell old_route;
	Cell new_route;
	Bitmapset *undecided; /* unknown TOAST columns that prevent a verdict */
} Verdict;

extern void rowfilter_compile(RowFilter *filter, const Rule *rule, const ReplicaIdentity *identity,
							  EvalContext *context);
extern Bitmapset *rowfilter_inputs(const RowFilter *filter, Action action);
extern void rowfilter_judge(const RowFilter *filter, const Change *change, Verdict *verdict);

#endif

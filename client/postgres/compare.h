/*
 * compare.h
 *		Finds the rows in which a table differs from the snapshot, and corrects them.
 */
#ifndef FILTERDECODE_COMPARE_H
#define FILTERDECODE_COMPARE_H

#include "postgres/table.h"

typedef struct Comparison
{
	PgTarget *target;
	const Snapshot *snapshot;
	const SourceTable *source;
	const Table *table; /* it has at least the source's columns */
	const char *where; /* if only these rows count */
	int64 estimate; /* its share of the progress */

	/* The results. */
	int64 rows; /* read from the source */
	int64 surplus; /* rows of the target that the source lacks, or has with other values */
	int64 lacking; /* and the other way round */
} Comparison;

extern void compare_stage(Comparison *comparison, List leaves);
extern bool compare_rows(Comparison *comparison);
extern void compare_print(const Comparison *comparison);
extern void compare_correct(const Comparison *comparison);
extern bool compare_again(const Comparison *comparison);
extern void compare_end(const Comparison *comparison);

#endif

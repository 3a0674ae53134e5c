/*
 * copy_change.h
 *		Decides what a consumer must be told about each of its copies.
 */
#ifndef FILTERDECODE_COPY_CHANGE_H
#define FILTERDECODE_COPY_CHANGE_H

#include "ddl/comparison.h"

/* What some DDL means for one copy. */
typedef struct CopyChange
{
	const Copy *copy;
	const RelationName *names[NUM_SIDES]; /* NULL where there is no such copy */
	int depth; /* how many ancestors its table has */
	int position; /* among the changes */
	SchemaChange *schema; /* or NULL */
	bool is_reloaded; /* by a truncate and the rows of a rewrite */
	List *rewritten_leaves; /* OIDs of those that have such rows */
	Notice *stale; /* or NULL; it has no names yet */
} CopyChange;

extern List *copy_changes_find(const Comparison *comparison);
extern List *copy_changes_find_types(const Comparison *comparison);
extern void copy_changes_note_tables(const Comparison *comparison);

#endif

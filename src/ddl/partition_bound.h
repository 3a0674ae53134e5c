/*
 * partition_bound.h
 *		Says which rows a partition can hold, in terms of a rule's output.
 */
#ifndef FILTERDECODE_PARTITION_BOUND_H
#define FILTERDECODE_PARTITION_BOUND_H

#include "plan/rule_plan.h"

/* The output columns that show a table's columns as they are. */
typedef struct VisibleColumns
{
	int count;
	const char **names;
	const AttrNumber *attnums; /* in the table; 0 for a computed or masked column */
} VisibleColumns;

/* The rows of one partition, as one rule sends them. */
typedef struct PartitionRows
{
	List *conditions;
	VisibleColumns columns;
	AttrNumber route_attnum; /* if the route is a column as it is, else 0 */
	Oid route_type;
} PartitionRows;

extern VisibleColumns partition_visible_columns(const RulePlan *rule);
extern List *partition_conditions(Oid leaf, Oid top);
extern bool partition_is_filtered_out(List *conditions, List *filters);
extern void partition_narrow_notice(Notice *notice, List *partitions);
extern Partitioning partition_describe(const RelationName *table, const VisibleColumns *columns);

#endif

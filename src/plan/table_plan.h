/*
 * table_plan.h
 *		Everything about a table that can be worked out before its rows come.
 */
#ifndef FILTERDECODE_TABLE_PLAN_H
#define FILTERDECODE_TABLE_PLAN_H

#include "plan/filter_index.h"
#include "plan/rule_plan.h"

typedef struct TablePlan
{
	RelationName *leaf;
	ReplicaIdentity *identity;
	int actions; /* of all its rules */
	bool is_linked; /* they have a link, which is the same for all */
	Bitmapset *parent_columns; /* that other tables' paths read; only for a stream */
	int nrules;
	RulePlan **rules;
	FilterIndex *filter_index; /* or NULL */
	int unindexed_actions; /* those that every rule must see */
	Bitmapset *reread_columns; /* TOAST columns that the filters read many times */
	struct IdentityFix *identity_fix; /* the advisor's answer, once it has been asked */

	/* Room for the change in hand. */
	TupleTableSlot *old_slot;
	TupleTableSlot *new_slot;
	Cell *old_cells;
	Cell *new_cells;

	MemoryContext context;
} TablePlan;

extern List *table_plan_narrow(const PlanEnv *env, List *matches);
extern TablePlan *table_plan_compile(const PlanEnv *env, const RelationName *table, List *matches);
extern TablePlan *table_plan_build_for(const PlanEnv *env, RelationName *table,
									   bool only_if_requested);
extern TablePlan *table_plan_build(const PlanEnv *env, Oid relid, bool only_if_requested);
extern void table_plan_free(const PlanEnv *env, TablePlan *plan);

#endif

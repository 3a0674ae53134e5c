/*
 * table_plan.h
 *		Everything about a table that can be worked out before its rows come.
 */
#ifndef FILTERDECODE_TABLE_PLAN_H
#define FILTERDECODE_TABLE_PLAN_H

#include "columnlist.h"
#include "format/format.h"
#include "plan/filter_index.h"
#include "rowfilter.h"
#include "rules/rule_match.h"

/* One rule, compiled for one table. */
typedef struct RulePlan
{
	int actions;
	int catch_flags; /* for evaluating it; 0 if that cannot fail */
	Problem *problems[NUM_ACTIONS]; /* what rejects every such change */
	RowFilter filter;
	ColumnList columns;
	Shape shape; /* has only its names if the rule is bad */
	Rule *rule;
} RulePlan;

typedef struct TablePlan
{
	int actions; /* of all its rules */
	int nrules;
	RulePlan *rules;
	FilterIndex *filter_index; /* or NULL */
	int unindexed_actions; /* those that every rule must see */
	ReplicaIdentity *identity;

	/* Room for the change in hand. */
	TupleTableSlot *old_slot;
	TupleTableSlot *new_slot;
	Cell *old_cells;
	Cell *new_cells;

	MemoryContext context;
} TablePlan;

/* What all of a stream's plans are made from. */
typedef struct PlanEnv
{
	const Options *options;
	RuleSet *rules;
	Formatter *formatter;
	MemoryContext row_context; /* reset between rows */
} PlanEnv;

extern TablePlan *table_plan_build(const PlanEnv *env, Oid relid, bool only_if_requested);
extern void table_plan_free(TablePlan *plan);
extern IdentityNeeds rule_plan_identity_needs(const Options *options, const RulePlan *rule,
											  int actions);

#endif

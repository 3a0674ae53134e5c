/*
 * rule_plan.h
 *		One rule, compiled for the leaves of one layout.
 */
#ifndef FILTERDECODE_RULE_PLAN_H
#define FILTERDECODE_RULE_PLAN_H

#include "columnlist.h"
#include "format/format.h"
#include "rowfilter.h"
#include "rules/rule_match.h"
#include "stats/stats_delta.h"

/* Where a plan's rows come from. */
typedef enum PlanPurpose
{
	PLAN_FOR_STREAM, /* the WAL */
	PLAN_FOR_SNAPSHOT, /* the table; all of them are inserts */
} PlanPurpose;

/* What all of a stream's plans are made from. */
typedef struct PlanEnv
{
	const Options *options;
	PlanPurpose purpose;
	RuleSet *rules;
	Formatter *formatter;
	struct RulePlanCache *rule_plans;
	MemoryContext row_context; /* reset between rows */
} PlanEnv;

/* Leaves can share one, so nothing here is about a single leaf unless events carry its name. */
typedef struct RulePlan
{
	Rule *rule;
	int actions;
	ErrorData *compile_error; /* if set, the rule rejects every change, unless it is withheld */
	Problem *problems[NUM_ACTIONS]; /* what rejects every such change */
	Shape shape; /* has only its names after a compile error */
	StatsRef stats; /* of the shape's table */

	/* The rest is valid only without a compile error. */
	int catch_flags; /* for evaluating it; 0 if that cannot fail */
	RowFilter filter;
	ColumnList columns;
	List *index_keys; /* see filter_index_keys() */
	List *filter_reads; /* see toastable_references() */
	Bitmapset *reread_columns; /* TOAST columns that several computed columns read */
} RulePlan;

extern RulePlan *rule_plan_compile(const PlanEnv *env, const RuleMatch *match, Relation leaf,
								   const ReplicaIdentity *identity, bool is_one_of_many);
extern RulePlan *rule_plan_rename(const PlanEnv *env, const RulePlan *shared,
								  const RuleMatch *match);
extern void rule_plan_warn_withheld(const RulePlan *plan, const RelationName *leaf);
extern IdentityNeeds rule_plan_identity_needs(const Options *options, const RulePlan *rule,
											  int actions);
extern bool rule_plan_calls_extension(Node *node, void *arg);
extern Bitmapset *rule_plan_reread_columns(List *references);

#endif

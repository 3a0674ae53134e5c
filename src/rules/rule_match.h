/*
 * rule_match.h
 *		Finds the rules that stream a table.
 */
#ifndef FILTERDECODE_RULE_MATCH_H
#define FILTERDECODE_RULE_MATCH_H

#include "rules/rule_set.h"

/* A rule that has its names only, with what it takes to resolve it. */
typedef struct RuleMatch
{
	Rule rule;
	RelationName *leaf;
	bool has_no_parent; /* saves looking for the leaf's again */
	Coverage *coverage;
	const QueryRule *query;
	const RelationName *rival; /* an ancestor that has a query too */
	const View *view;
	const PathStep *step; /* under a root */
	bool is_shared;
} RuleMatch;

extern List *rule_match(RuleSet *set, RelationName *table);
extern List *rule_match_ignoring_wal(RuleSet *set, RelationName *table, const View *only);
extern bool rule_match_lacks_path(RuleSet *set, RelationName *table);
extern List *rule_match_keep_logged_names(List *matches);
extern bool rule_match_ignores_parents(const RuleSet *set);

#endif

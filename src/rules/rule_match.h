/*
 * rule_match.h
 *		Combines the rule sources, each of which only narrows.
 */
#ifndef FILTERDECODE_RULE_MATCH_H
#define FILTERDECODE_RULE_MATCH_H

#include "base/options.h"
#include "rules/rule.h"

typedef struct RuleSet RuleSet;

extern RuleSet *ruleset_create(const Options *options);
extern bool ruleset_names_objects(const RuleSet *set);
extern void ruleset_end_start(RuleSet *set);
extern List *ruleset_reload(RuleSet *set);
extern bool ruleset_still_lacks(const RuleSet *set, const LostRule *lost);
extern bool ruleset_would_include(const RuleSet *set, Oid relid);
extern List *ruleset_match(RuleSet *set, RelationName *table);
extern void ruleset_resolve(RuleSet *set, Rule *rule, Relation leaf);

#endif

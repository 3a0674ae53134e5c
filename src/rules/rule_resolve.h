/*
 * rule_resolve.h
 *		Turns a matched rule into expressions on the leaf's columns.
 */
#ifndef FILTERDECODE_RULE_RESOLVE_H
#define FILTERDECODE_RULE_RESOLVE_H

#include "rules/rule_match.h"

extern Expr *rule_resolve_route(RuleSet *set, Relation named);
extern void rule_resolve(RuleSet *set, const RuleMatch *match, Relation leaf, Rule *rule);
extern void rule_resolve_narrowing(RuleSet *set, const RuleMatch *match, Relation leaf, Rule *rule);

#endif

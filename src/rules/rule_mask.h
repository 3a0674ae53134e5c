/*
 * rule_mask.h
 *		Replaces the columns in a rule's output by their masks.
 */
#ifndef FILTERDECODE_RULE_MASK_H
#define FILTERDECODE_RULE_MASK_H

#include "masks/mask_expr.h"
#include "rules/rule.h"

typedef struct RuleMasker RuleMasker;

extern RuleMasker *rule_mask_begin(MaskSet *set, Relation leaf, Rule *rule);
extern Expr *rule_mask_route(RuleMasker *masker, Expr *route);
extern void rule_mask_column(RuleMasker *masker, RuleColumn *column);
extern void rule_mask_end(RuleMasker *masker);

#endif

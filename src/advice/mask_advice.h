/*
 * mask_advice.h
 *		Finds what a table's masks leave out, leave open, or can break in a copy.
 */
#ifndef FILTERDECODE_MASK_ADVICE_H
#define FILTERDECODE_MASK_ADVICE_H

#include "masks/mask_set.h"
#include "rules/rule.h"

extern List *mask_advice_warnings(MaskSet *set, Oid leaf, const Rule *rule);

#endif

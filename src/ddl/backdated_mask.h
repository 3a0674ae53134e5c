/*
 * backdated_mask.h
 *		Lets a comparison see a column get its mask, though it is masked on both sides.
 */
#ifndef FILTERDECODE_BACKDATED_MASK_H
#define FILTERDECODE_BACKDATED_MASK_H

#include "masks/mask_set.h"
#include "rules/rule.h"

extern List *backdated_masks_find(MaskSet *masks, Oid relid, const Rule *rule);
extern bool backdated_masks_arrive(MaskSet *masks, Oid relid, const Rule *rule, List *columns);

#endif

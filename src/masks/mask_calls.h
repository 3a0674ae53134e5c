/*
 * mask_calls.h
 *		Keeps a mask's calls bound to the extension's functions.
 */
#ifndef FILTERDECODE_MASK_CALLS_H
#define FILTERDECODE_MASK_CALLS_H

#include "masks/mask_set.h"

extern void mask_calls_bind(MaskSet *set);
extern char *mask_calls_export(const MaskSet *set);
extern void mask_calls_import(MaskSet *set, const char *exported);

#endif

/*
 * feed_memory.h
 *		What a feed's names stood for when it was set.
 */
#ifndef FILTERDECODE_FEED_MEMORY_H
#define FILTERDECODE_FEED_MEMORY_H

#include "rules/rule_set.h"

extern List *feed_memory_export(RuleSet *rules);
extern void feed_memory_import(RuleSet *rules, List *memory);
extern void feed_memory_inherit(RuleSet *rules, RuleSet *earlier);
extern void feed_memory_add_present(RuleSet *rules);
extern void feed_memory_warn_of_forgotten(RuleSet *rules, RuleSet *earlier);

#endif

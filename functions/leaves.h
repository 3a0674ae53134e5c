/*
 * leaves.h
 *		Finds the tables that store the rules' rows.
 */
#ifndef FILTERDECODE_LEAVES_H
#define FILTERDECODE_LEAVES_H

#include "rules/ruleset.h"

extern List *leaves_lock(RuleSet *rules);
extern List *leaves_outside_wal(RuleSet *rules);
extern const char *leaves_why_outside_wal(const RelationName *leaf);

#endif

/*
 * leaf_tables.h
 *		Finds the tables that store the rules' rows.
 */
#ifndef FILTERDECODE_LEAF_TABLES_H
#define FILTERDECODE_LEAF_TABLES_H

#include "rules/rule_match.h"

extern List *leaf_tables_lock(RuleSet *rules, List *only);
extern List *leaf_tables_outside_wal(RuleSet *rules);
extern const char *leaf_tables_why_outside_wal(const RelationName *leaf);

#endif

/*
 * changed_objects.h
 *		Dismisses the changes to types, enum labels and functions that no rule can see.
 */
#ifndef FILTERDECODE_CHANGED_OBJECTS_H
#define FILTERDECODE_CHANGED_OBJECTS_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "rules/rule_set.h"

/* Each takes the hash values of invalidations.  The catalogs must show the side after the DDL. */
extern bool changed_types_matter(List *hashes, Snapshot before, const RuleSet *rules);
extern bool changed_labels_matter(List *hashes, Snapshot before);
extern bool changed_functions_matter(List *hashes, Snapshot before);

#endif

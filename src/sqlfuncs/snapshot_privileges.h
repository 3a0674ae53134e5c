/*
 * snapshot_privileges.h
 *		Demands what the SELECT that equals a rule would need.
 */
#ifndef FILTERDECODE_SNAPSHOT_PRIVILEGES_H
#define FILTERDECODE_SNAPSHOT_PRIVILEGES_H

#include "base/options.h"
#include "rules/rule.h"

extern void snapshot_require_privileges(const Options *options, const RelationName *leaf,
										const Rule *rule);

#endif

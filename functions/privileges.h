/*
 * privileges.h
 *		Demands what the SELECT that equals a rule would need.
 */
#ifndef FILTERDECODE_PRIVILEGES_H
#define FILTERDECODE_PRIVILEGES_H

#include "options.h"
#include "rules/rule.h"

extern void privileges_require(const Options *options, const Rule *rule);

#endif

/*
 * predicate.h
 *		The "row-filter" option as a rule source.
 */
#ifndef FILTERDECODE_PREDICATE_H
#define FILTERDECODE_PREDICATE_H

#include "nodes/primnodes.h"

#include "rules/columnpins.h"

typedef struct Predicate Predicate;

extern Predicate *predicate_create(const char *text);
extern Expr *predicate_resolve(const Predicate *predicate, Relation relation, ColumnPins *pins);

#endif

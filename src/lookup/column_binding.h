/*
 * column_binding.h
 *		Remembers which column each name that the consumer used had at start.
 */
#ifndef FILTERDECODE_COLUMN_BINDING_H
#define FILTERDECODE_COLUMN_BINDING_H

#include "access/attnum.h"
#include "utils/relcache.h"

typedef struct ColumnPins ColumnPins;

extern ColumnPins *columnpins_create(void);
extern void columnpins_freeze(ColumnPins *pins);
extern AttrNumber columnpins_resolve(ColumnPins *pins, Relation relation, const char *name);
extern void columnpins_refuse_unknown(Relation relation, const char *name,
									  int position) pg_attribute_cold;

#endif

/*
 * column_binding.h
 *		Remembers which column each name that the consumer used had at start.
 */
#ifndef FILTERDECODE_COLUMN_BINDING_H
#define FILTERDECODE_COLUMN_BINDING_H

#include "access/attnum.h"
#include "utils/relcache.h"

typedef struct ColumnBindings ColumnBindings;

extern ColumnBindings *column_binding_create(void);
extern void column_binding_freeze(ColumnBindings *bindings);
extern AttrNumber column_binding_resolve(ColumnBindings *bindings, Relation relation,
										 const char *name);
extern void column_binding_refuse_unknown(Relation relation, const char *name,
										  int position) pg_attribute_cold;

#endif

/*
 * mask_functions.h
 *		The SQL functions that masks call.
 */
#ifndef FILTERDECODE_MASK_FUNCTIONS_H
#define FILTERDECODE_MASK_FUNCTIONS_H

#include "nodes/primnodes.h"

#include "masks/fake_values.h"

/* For a type that has no limit on its length. */
#define UNLIMITED_LENGTH PG_INT32_MAX

extern const KeyedFunction *keyed_function_by_name(const char *name);
extern bool is_mask_function_name(const char *name);
extern const KeyedFunction *keyed_function_by_oid(Oid function);
extern List *keyed_functions_executable(Oid role);
extern Expr *keyed_function_apply(const FuncExpr *call, int max_length);
extern bool mask_type_is_citext(Oid type);
extern int mask_max_length(Oid type, int32 typmod);

#endif

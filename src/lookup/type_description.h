/*
 * type_description.h
 *		Describes the enums, domains and composite types that users have made.
 */
#ifndef FILTERDECODE_TYPE_DESCRIPTION_H
#define FILTERDECODE_TYPE_DESCRIPTION_H

#include "base/schema_event.h"

extern List *type_describe_with_parts(List *descriptions, Oid type);
extern const TypeDescription *type_description_find(List *descriptions, Oid type);
extern uint64 type_description_hash(const TypeDescription *type);

#endif

/*
 * type_components.h
 *		The types that a type is made of.
 */
#ifndef FILTERDECODE_TYPE_COMPONENTS_H
#define FILTERDECODE_TYPE_COMPONENTS_H

#include "nodes/pg_list.h"

extern List *type_components(Oid type);
extern bool type_contains(Oid type, Oid component);
extern List *type_domain_checks(Oid type);
extern List *type_comparators(Oid type);
extern List *opfamily_functions(List *functions, Oid family);
extern bool type_output_depends_on_session(Oid type);

#endif

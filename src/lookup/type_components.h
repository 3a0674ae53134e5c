/*
 * type_components.h
 *		The types that a type is made of.
 */
#ifndef FILTERDECODE_TYPE_COMPONENTS_H
#define FILTERDECODE_TYPE_COMPONENTS_H

#include "nodes/pg_list.h"

extern List *typetree_flatten(Oid type);
extern List *typetree_domain_checks(Oid type);
extern List *typetree_comparators(Oid type);
extern List *typetree_family_functions(List *functions, Oid family);
extern bool typetree_prints_by_session(Oid type);

#endif

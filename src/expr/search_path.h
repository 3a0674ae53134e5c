/*
 * search_path.h
 *		Extends the search path under which a rule's text is analyzed.
 */
#ifndef FILTERDECODE_SEARCH_PATH_H
#define FILTERDECODE_SEARCH_PATH_H

#include "parser/parse_node.h"

/* Call these between fixed_gucs_push() and fixed_gucs_pop(), which undoes them. */
extern void search_path_set(const char *path);
extern void search_path_add_schema(Oid namespace);
extern void search_path_add_type(ParseState *pstate, int location, Oid type);

#endif

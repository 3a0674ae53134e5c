/*
 * source_view.h
 *		The "views" option as a rule source.
 */
#ifndef FILTERDECODE_SOURCE_VIEW_H
#define FILTERDECODE_SOURCE_VIEW_H

#include "rules/view_definition.h"

typedef struct ViewSet ViewSet;

extern ViewSet *view_set_create(const char *text);
extern bool view_set_has(const ViewSet *set, const char *name);
extern List *view_set_tables(const ViewSet *set);
extern void view_set_require_still_there(const ViewSet *set);
extern int view_set_count(const ViewSet *set);
extern List *view_set_all(const ViewSet *set);
extern List *view_set_reload(ViewSet *set);
extern bool view_set_would_include(const ViewSet *set, Oid relid);
extern List *view_set_on_table(ViewSet *set, Oid relid);

#endif

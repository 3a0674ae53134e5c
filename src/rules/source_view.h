/*
 * source_view.h
 *		The "views" option as a rule source.
 */
#ifndef FILTERDECODE_SOURCE_VIEW_H
#define FILTERDECODE_SOURCE_VIEW_H

#include "rules/view_definition.h"

typedef struct ViewSet ViewSet;

extern ViewSet *viewset_create(const char *text);
extern bool viewset_has(const ViewSet *set, const char *name);
extern int viewset_count(const ViewSet *set);
extern List *viewset_all(const ViewSet *set);
extern List *viewset_reload(ViewSet *set);
extern bool viewset_would_include(const ViewSet *set, Oid relid);
extern List *viewset_on_table(ViewSet *set, Oid relid);

#endif

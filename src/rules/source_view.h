/*
 * source_view.h
 *		The "views" option as a rule source.
 */
#ifndef FILTERDECODE_SOURCE_VIEW_H
#define FILTERDECODE_SOURCE_VIEW_H

#include "base/options.h"
#include "rules/view_definition.h"

typedef struct ViewSet ViewSet;

extern ViewSet *view_set_create(const char *text, const Options *options);
extern void view_set_require_still_there(const ViewSet *set);
extern void view_set_reload(ViewSet *set);
extern List *view_set_refresh(ViewSet *set, List *oids);

extern int view_set_count(const ViewSet *set);
extern List *view_set_tables(const ViewSet *set);
extern const View *view_set_find(const ViewSet *set, Oid oid);
extern List *view_set_on_table(ViewSet *set, Oid relid);
extern const char *view_set_explain_absence(const ViewSet *set, const char *name, Oid relid,
											bool *is_unusable);
extern void view_set_warn_of_absent(ViewSet *set, Oid relid);

#endif

/*
 * layout.h
 *		Creates, drops and renames the target's tables, and puts them into their hierarchies.
 */
#ifndef FILTERDECODE_LAYOUT_H
#define FILTERDECODE_LAYOUT_H

#include "postgres/table.h"

extern void layout_create_schema(PgTarget *target, const char *schema);
extern Table *layout_create(PgTarget *target, QualifiedName name, const Json *description);
extern void layout_drop(PgTarget *target, const Table *table);
extern Table *layout_rename(PgTarget *target, const Table *table, QualifiedName name);
extern bool layout_is_placed(const Table *table, const Json *description);
extern Table *layout_detach(PgTarget *target, Table *table);
extern bool layout_place(PgTarget *target, Table *table, const Json *description);
extern void layout_arrange(PgTarget *target, List tables);
extern List layout_disinherit(PgTarget *target, const Table *table);
extern void layout_reinherit(PgTarget *target, List links);

#endif

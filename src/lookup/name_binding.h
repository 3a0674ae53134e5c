/*
 * name_binding.h
 *		Follows the renames of columns and enum labels that a rule's text names.
 */
#ifndef FILTERDECODE_NAME_BINDING_H
#define FILTERDECODE_NAME_BINDING_H

#include "access/attnum.h"
#include "utils/relcache.h"

typedef struct NameBindings NameBindings;

extern NameBindings *name_bindings_create(void);
extern void name_bindings_freeze(NameBindings *bindings);
extern AttrNumber name_binding_column(NameBindings *bindings, Relation relation, const char *name);
extern const char *name_binding_label(NameBindings *bindings, Oid type, const char *literal);
extern bool name_binding_exists(const NameBindings *bindings, Oid owner, bool is_label,
								const char *name);
extern char *name_bindings_export(const NameBindings *bindings);
extern void name_bindings_import(NameBindings *bindings, const char *text);

#endif

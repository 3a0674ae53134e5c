/*
 * view_definition.h
 *		Reads a view's definition as a rule.
 */
#ifndef FILTERDECODE_VIEW_DEFINITION_H
#define FILTERDECODE_VIEW_DEFINITION_H

#include "rules/rule.h"

typedef struct View
{
	Oid oid;
	const char *name; /* qualified as in SQL */
	RelationName *table;
	bool with_descendants;
	Select select;
} View;

extern View *view_read(const RelationName *name);

#endif

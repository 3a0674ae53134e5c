/*
 * view_definition.h
 *		Reads a view's definition as a rule.
 */
#ifndef FILTERDECODE_VIEW_DEFINITION_H
#define FILTERDECODE_VIEW_DEFINITION_H

#include "rules/rule.h"

/* Room for two quoted names in which every character is doubled. */
#define VIEW_NAME_SIZE (4 * NAMEDATALEN + 8)

typedef struct View
{
	Oid oid;
	const char *name; /* qualified as in SQL */
	uint64 serial; /* tells apart all the definitions that a stream has read */
	Oid table;
	bool with_descendants;
	Select select;
} View;

extern View *view_read(const RelationName *name, bool tolerates_unlogged);

#endif

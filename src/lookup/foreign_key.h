/*
 * foreign_key.h
 *		Reads the foreign keys, without locking their tables.
 */
#ifndef FILTERDECODE_FOREIGN_KEY_H
#define FILTERDECODE_FOREIGN_KEY_H

#include "access/attnum.h"

#include "lookup/rel_lookup.h"

typedef struct ForeignKey
{
	const char *name; /* NULL for a link that is only declared, in option "via" */
	Oid child;
	Oid parent;
	List *columns; /* attnums in the child */
	List *key; /* attnums in the parent */
} ForeignKey;

extern List *foreign_keys_list(void);
extern bool foreign_key_can_reference(Oid relid, AttrNumber attnum);
extern List *foreign_key_owners(const RelationName *table);

#endif

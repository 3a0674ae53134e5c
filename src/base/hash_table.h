/*
 * hash_table.h
 *		Creates a dynahash table in the current memory context.
 */
#ifndef FILTERDECODE_HASH_TABLE_H
#define FILTERDECODE_HASH_TABLE_H

#include "utils/hsearch.h"

/* Keys are compared as bytes, so one must have no padding, or have it zeroed. */
#define hash_table_create(name, key_type, entry_type)                                              \
	hash_table_create_sized(name, sizeof(key_type), sizeof(entry_type))

/* The function behind hash_table_create(). */
static inline HTAB *
hash_table_create_sized(const char *name, Size key_size, Size entry_size)
{
	HASHCTL control = {.keysize = key_size, .entrysize = entry_size, .hcxt = CurrentMemoryContext};

	return hash_create(name, 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* Likewise for keys that are strings, which take up "key_size" bytes in an entry. */
static inline HTAB *
hash_table_create_for_strings(const char *name, Size key_size, Size entry_size)
{
	HASHCTL control = {.keysize = key_size, .entrysize = entry_size, .hcxt = CurrentMemoryContext};

	return hash_create(name, 16, &control, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
}

#endif

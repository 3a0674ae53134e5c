/*
 * text_map.c
 *		A hash table from texts to pointers.
 */
#include "postgres_fe.h"

#include "common/hashfn.h"
#include "common/logging.h"

#include "base/pool.h"
#include "base/text_map.h"

typedef struct Key
{
	const char *data;
	size_t length;
} Key;

typedef struct Entry
{
	Key key;
	void *value;
	char status;
} Entry;

#define SH_PREFIX entries
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE Key
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key).data, (int) (key).length)
#define SH_EQUAL(table, a, b)                                                                      \
	((a).length == (b).length && memcmp((a).data, (b).data, (a).length) == 0)
#define SH_SCOPE static inline
#define SH_RAW_ALLOCATOR pg_malloc0
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct TextMap
{
	entries_hash *entries;
	Pool *pool; /* holds the keys */
};

/* Frees what is not in the map's pool. */
static void
release_entries(void *entries)
{
	entries_destroy(entries);
}

/* Makes an empty map, which lasts as long as the current pool. */
TextMap *
text_map_create(void)
{
	TextMap *map = pool_alloc(sizeof(TextMap));

	*map = (TextMap){entries_create(16, NULL), current_pool};
	pool_on_release(release_entries, map->entries);
	return map;
}

/* A key's value, or NULL. */
void *
text_map_get(const TextMap *map, const char *key, size_t length)
{
	const Entry *entry = entries_lookup(map->entries, (Key){key, length});

	return entry ? entry->value : NULL;
}

/* Stores a value under a copy of a key that the map does not have. */
void
text_map_put(TextMap *map, const char *key, size_t length, void *value)
{
	Key copy = {memcpy(pool_alloc_in(map->pool, length + 1), key, length), length};
	bool found;

	entries_insert(map->entries, copy, &found)->value = value;
	Assert(!found && value != NULL);
}

/* For a map that is used as a set: adds a key, and returns whether it is new. */
bool
text_map_add(TextMap *map, const char *key, size_t length)
{
	if (text_map_get(map, key, length) != NULL)
		return false;
	text_map_put(map, key, length, map);
	return true;
}

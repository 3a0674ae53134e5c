/*
 * announced.c
 *		Remembers how each table was last described to the consumer.
 *
 * This outlives plans, which are rebuilt for reasons that change nothing, and
 * which are many where partitions share a name.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/syscache.h"

#include "format/announced.h"

#define MIN_SWEEP_SIZE 256

typedef struct AnnouncementKey
{
	Oid relid;
	Oid view;
} AnnouncementKey;

typedef struct Announcement
{
	AnnouncementKey key;
	char *description;
	size_t length;
} Announcement;

struct Announced
{
	MemoryContext context;
	HTAB *entries;
	long sweep_at;
};

Announced *
announced_create(void)
{
	Announced *announced = palloc(sizeof(Announced));
	HASHCTL control = {.keysize = sizeof(AnnouncementKey),
					   .entrysize = sizeof(Announcement),
					   .hcxt = CurrentMemoryContext};

	announced->context = CurrentMemoryContext;
	announced->entries =
		hash_create("filterdecode announced", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	announced->sweep_at = MIN_SWEEP_SIZE;
	return announced;
}

/* Otherwise tables that come and go would add up. */
static void
forget_dropped(Announced *announced)
{
	HASH_SEQ_STATUS scan;
	Announcement *entry;

	hash_seq_init(&scan, announced->entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (SearchSysCacheExists1(RELOID,
								  ObjectIdGetDatum(OidIsValid(entry->key.view) ? entry->key.view
																			   : entry->key.relid)))
			continue;
		pfree(entry->description);
		(void) hash_search(announced->entries, &entry->key, HASH_REMOVE, NULL);
	}
	announced->sweep_at = Max(MIN_SWEEP_SIZE, 2 * hash_get_num_entries(announced->entries));
}

/* Records the description, and returns whether it is news to the consumer. */
bool
announced_update(Announced *announced, const Shape *shape, const Fragment *description)
{
	AnnouncementKey key = {shape->relid, shape->view};
	Announcement *entry = hash_search(announced->entries, &key, HASH_FIND, NULL);
	char *copy;

	if (entry != NULL && entry->length == description->length &&
		memcmp(entry->description, description->data, entry->length) == 0)
		return false;

	copy = memcpy(MemoryContextAlloc(announced->context, description->length),
				  description->data,
				  description->length);
	if (entry != NULL)
		pfree(entry->description);
	else
	{
		if (hash_get_num_entries(announced->entries) >= announced->sweep_at)
			forget_dropped(announced);
		entry = hash_search(announced->entries, &key, HASH_ENTER, NULL);
	}
	entry->description = copy;
	entry->length = description->length;
	return true;
}

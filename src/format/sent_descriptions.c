/*
 * sent_descriptions.c
 *		Remembers how each table was last described to the consumer.
 *
 * This outlives plans, which are rebuilt for reasons that change nothing, and
 * which are many where partitions share a name.  A consumer may file
 * descriptions by name, so one is forgotten when another table takes its name.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/hsearch.h"

#include "format/sent_descriptions.h"
#include "lookup/rel_lookup.h"

#define MIN_SWEEP_SIZE 256

typedef struct AnnouncementKey
{
	Oid relid;
	Oid view;
} AnnouncementKey;

typedef struct Announcement
{
	AnnouncementKey key;
	uint64 name;
	char *description;
	size_t length;
} Announcement;

/* Names are hashed, since a collision only repeats a description. */
typedef struct NameHolder
{
	uint64 name;
	Announcement *announcement;
} NameHolder;

struct Announced
{
	MemoryContext context;
	HTAB *entries;
	HTAB *holders; /* one for each entry */
	long sweep_at;
};

static HTAB *
create_table(size_t keysize, size_t entrysize)
{
	HASHCTL control = {.keysize = keysize, .entrysize = entrysize, .hcxt = CurrentMemoryContext};

	return hash_create("filterdecode announced",
					   16,
					   &control,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

Announced *
announced_create(void)
{
	Announced *announced = palloc(sizeof(Announced));

	announced->context = CurrentMemoryContext;
	announced->entries = create_table(sizeof(AnnouncementKey), sizeof(Announcement));
	announced->holders = create_table(sizeof(uint64), sizeof(NameHolder));
	announced->sweep_at = MIN_SWEEP_SIZE;
	return announced;
}

static void
forget(Announced *announced, Announcement *entry)
{
	pfree(entry->description);
	(void) hash_search(announced->holders, &entry->name, HASH_REMOVE, NULL);
	(void) hash_search(announced->entries, &entry->key, HASH_REMOVE, NULL);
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
		Oid relid = OidIsValid(entry->key.view) ? entry->key.view : entry->key.relid;

		if (!relations_exists(relid))
			forget(announced, entry);
	}
	announced->sweep_at = Max(MIN_SWEEP_SIZE, 2 * hash_get_num_entries(announced->entries));
}

static uint64
hash_text(const char *text, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), seed);
}

static uint64
hash_name(const Shape *shape)
{
	uint64 table = hash_text(shape->table, hash_text(shape->schema, 0));

	return shape->view_name ? hash_text(shape->view_name, table) : table;
}

static void
remember(Announced *announced, AnnouncementKey key, const Shape *shape, const Fragment *description)
{
	uint64 name = hash_name(shape);
	NameHolder *holder = hash_search(announced->holders, &name, HASH_FIND, NULL);
	char *copy = MemoryContextAlloc(announced->context, description->length);
	Announcement *entry;

	if (holder != NULL)
		forget(announced, holder->announcement);
	memcpy(copy, description->data, description->length);
	entry = hash_search(announced->entries, &key, HASH_ENTER, NULL);
	*entry = (Announcement){key, name, copy, description->length};
	holder = hash_search(announced->holders, &name, HASH_ENTER, NULL);
	holder->announcement = entry;
}

/* Records the description, and returns whether it is news to the consumer. */
bool
announced_update(Announced *announced, const Shape *shape, const Fragment *description)
{
	AnnouncementKey key = {shape->relid, shape->view};
	Announcement *entry = hash_search(announced->entries, &key, HASH_FIND, NULL);

	if (entry != NULL && entry->length == description->length &&
		memcmp(entry->description, description->data, entry->length) == 0)
		return false;

	if (entry != NULL)
		forget(announced, entry);
	else if (hash_get_num_entries(announced->entries) >= announced->sweep_at)
		forget_dropped(announced);
	remember(announced, key, shape, description);
	return true;
}

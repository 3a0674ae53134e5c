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

typedef struct DescriptionKey
{
	Oid relid;
	Oid view;
} DescriptionKey;

typedef struct SentDescription
{
	DescriptionKey key;
	uint64 name;
	char *description;
	size_t length;
} SentDescription;

/* Names are hashed, since a collision only repeats a description. */
typedef struct NameHolder
{
	uint64 name;
	SentDescription *description;
} NameHolder;

struct SentDescriptions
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

SentDescriptions *
sent_descriptions_create(void)
{
	SentDescriptions *sent = palloc(sizeof(SentDescriptions));

	sent->context = CurrentMemoryContext;
	sent->entries = create_table(sizeof(DescriptionKey), sizeof(SentDescription));
	sent->holders = create_table(sizeof(uint64), sizeof(NameHolder));
	sent->sweep_at = MIN_SWEEP_SIZE;
	return sent;
}

static void
forget(SentDescriptions *sent, SentDescription *entry)
{
	pfree(entry->description);
	(void) hash_search(sent->holders, &entry->name, HASH_REMOVE, NULL);
	(void) hash_search(sent->entries, &entry->key, HASH_REMOVE, NULL);
}

/* Otherwise tables that come and go would add up. */
static void
forget_dropped(SentDescriptions *sent)
{
	HASH_SEQ_STATUS scan;
	SentDescription *entry;

	hash_seq_init(&scan, sent->entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		Oid relid = OidIsValid(entry->key.view) ? entry->key.view : entry->key.relid;

		if (!rel_exists(relid))
			forget(sent, entry);
	}
	sent->sweep_at = Max(MIN_SWEEP_SIZE, 2 * hash_get_num_entries(sent->entries));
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
remember(SentDescriptions *sent, DescriptionKey key, const Shape *shape,
		 const Fragment *description)
{
	uint64 name = hash_name(shape);
	NameHolder *holder = hash_search(sent->holders, &name, HASH_FIND, NULL);
	char *copy = MemoryContextAlloc(sent->context, description->length);
	SentDescription *entry;

	if (holder != NULL)
		forget(sent, holder->description);
	memcpy(copy, description->data, description->length);
	entry = hash_search(sent->entries, &key, HASH_ENTER, NULL);
	*entry = (SentDescription){key, name, copy, description->length};
	holder = hash_search(sent->holders, &name, HASH_ENTER, NULL);
	holder->description = entry;
}

/* Records the description, and returns whether it is news to the consumer. */
bool
sent_descriptions_update(SentDescriptions *sent, const Shape *shape, const Fragment *description)
{
	DescriptionKey key = {shape->relid, shape->view};
	SentDescription *entry = hash_search(sent->entries, &key, HASH_FIND, NULL);

	if (entry != NULL && entry->length == description->length &&
		memcmp(entry->description, description->data, entry->length) == 0)
		return false;

	if (entry != NULL)
		forget(sent, entry);
	else if (hash_get_num_entries(sent->entries) >= sent->sweep_at)
		forget_dropped(sent);
	remember(sent, key, shape, description);
	return true;
}

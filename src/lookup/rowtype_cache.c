/*
 * rowtype_cache.c
 *		Lets server code look up row types without locking their relations.
 *
 * record_out(), ruleutils.c and the executor get a row type's TupleDesc from
 * the type cache, which on a miss takes AccessShareLock on the type's relation.
 * A transaction that has altered the type holds a conflicting lock until its
 * commit is confirmed, and if our consumer is a synchronous standby that waits
 * for us: a deadlock that the server cannot detect.
 *
 * So we make sure that there is no miss.  Before calling such code we fill the
 * type cache's entries ourselves, as load_typcache_tupdesc() would but without
 * the lock, and if an invalidation empties one during the call we fill it again.
 */
#include "postgres.h"

#include "access/tupdesc.h"
#include "catalog/pg_type.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "lookup/rel_lookup.h"
#include "lookup/rowtype_cache.h"
#include "lookup/type_components.h"

/* A type cache entry that must have a TupleDesc until a call returns. */
typedef struct PreloadedType
{
	TypeCacheEntry *entry; /* the server never frees or moves these */
	TupleDesc desc; /* we hold a reference to it */
	bool refilled; /* it was invalidated, and we put "desc" back */
	struct PreloadedType *next;
} PreloadedType;

/* The entries of all calls in progress, the latest first. */
static PreloadedType *preloaded;

/* Drops a reference that no resource owner knows of, which is the kind the type cache holds. */
static void
release_descriptor(TupleDesc desc)
{
	Assert(desc->tdrefcount > 0);
	if (--desc->tdrefcount == 0)
		FreeTupleDesc(desc);
}

/* Gives an empty type cache entry a reference-counted TupleDesc. */
static void
fill_entry(TypeCacheEntry *entry, TupleDesc desc)
{
	/* The server's counter is private.  It counts up, so we count down. */
	static uint64 next_identifier = PG_UINT64_MAX;

	Assert(entry->tupDesc == NULL && desc->tdrefcount > 0);
	desc->tdrefcount++;
	entry->tupDesc = desc;
	entry->tupDesc_identifier = next_identifier--;
}

/*
 * Relcache callback: refills the entries that the type cache's own callback
 * has just emptied.  Any catalog access can bring an invalidation, but it
 * cannot change what a type was at the change that we are decoding.
 */
static void
refill_entries(Datum arg, Oid relid)
{
	for (PreloadedType *type = preloaded; type != NULL; type = type->next)
	{
		if (type->entry->tupDesc != NULL)
			continue;
		fill_entry(type->entry, type->desc);
		type->refilled = true;
	}
}

/* Fills a row type's entry if it is empty, and adds it to "preloaded". */
static void
preload_type(Oid rowtype)
{
	static bool registered = false;
	PreloadedType *type = palloc(sizeof(PreloadedType));
	TypeCacheEntry *entry = lookup_type_cache(rowtype, 0);

	Assert(entry->typtype == TYPTYPE_COMPOSITE);

	/* Callbacks run in order of registration, and by now the type cache has its own. */
	if (!registered)
		CacheRegisterRelcacheCallback(refill_entries, 0);
	registered = true;

	if (entry->tupDesc == NULL)
	{
		Relation relation = rel_open_unlocked(entry->typrelid);

		fill_entry(entry, RelationGetDescr(relation));
		RelationClose(relation);
	}
	entry->tupDesc->tdrefcount++;
	*type = (PreloadedType){.entry = entry, .desc = entry->tupDesc, .next = preloaded};
	preloaded = type;
}

/* Removes the latest entry from "preloaded", and lets a postponed invalidation take effect. */
static void
release_latest_type(void)
{
	PreloadedType *type = preloaded;

	preloaded = type->next;
	if (type->refilled && type->entry->tupDesc == type->desc)
	{
		release_descriptor(type->desc);
		type->entry->tupDesc = NULL;
		type->entry->tupDesc_identifier = 0;

		/* An outer call may still need it. */
		refill_entries(0, InvalidOid);
	}
	release_descriptor(type->desc);
	pfree(type);
}

/*
 * Adds to a list of OIDs the row types that a value of "type" can contain,
 * itself included, and records that plans depend on them.
 */
List *
rowtypes_append(List *rowtypes, Oid type)
{
	List *components = type_components(type);
	ListCell *cell;

	foreach (cell, components)
		if (get_typtype(lfirst_oid(cell)) == TYPTYPE_COMPOSITE)
			rowtypes = list_append_unique_oid(rowtypes, lfirst_oid(cell));
	list_free(components);
	return rowtypes;
}

/*
 * Calls a function, during which the type cache has the TupleDescs of the
 * given row types and so takes no lock for them.  Calls may be nested.
 */
void
rowtypes_call_unlocked(const List *rowtypes, void (*function)(void *arg), void *arg)
{
	const PreloadedType *outer = preloaded;

	if (rowtypes == NIL)
	{
		function(arg);
		return;
	}

	PG_TRY();
	{
		ListCell *cell;

		foreach (cell, rowtypes)
			preload_type(lfirst_oid(cell));
		function(arg);
	}
	PG_FINALLY();
	{
		while (preloaded != outer)
			release_latest_type();
	}
	PG_END_TRY();
}

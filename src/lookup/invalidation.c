/*
 * invalidation.c
 *		Tells which catalog changes matter to the running stream.
 *
 * Invalidations arrive at any catalog access, so also in the middle of a
 * change.  The callbacks therefore only take notes, which the stream reads
 * between changes.
 */
#include "postgres.h"

#include "access/transam.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "base/hash_table.h"
#include "base/sorted_oids.h"
#include "lookup/invalidation.h"

/* After more than this many notes, everything counts as changed. */
#define MAX_NOTES 1024

typedef struct CatalogObject
{
	int cache;
	uint32 id; /* a relation's OID, else the syscache's hash value */
} CatalogObject;

struct InvalQueue
{
	bool everything;
	bool overloads; /* any new function, operator, collation or label matters */
	int nnotes;
	CatalogObject notes[MAX_NOTES];
	HTAB *objects; /* the dependencies */
	bool recording; /* look-ups add to them */
	Oid subject; /* but for this relation */
	InvalListener listener; /* or NULL */
	void *listener_arg;
	MemoryContext context;
	MemoryContextCallback on_free;
};

/*
 * Callbacks cannot be unregistered, and an error skips the plugin's shutdown,
 * so this is cleared when the memory that it points to goes away.
 */
static InvalQueue *current;

/* Are we invalidating the server's caches ourselves, though nothing has changed? */
static bool muted;

/* The syscaches that we watch, and what an invalidation in each can outdate. */
typedef enum Reach
{
	REACH_DEPENDENTS = 1 << 0, /* what depends on that very object */
	REACH_TEXTS = 1 << 1, /* any rule's text, since the object may be a new overload */
	REACH_ALL = 1 << 2,
} Reach;

static const struct
{
	int cache;
	int reach;
} watched_caches[] = {
	{TYPEOID, REACH_DEPENDENTS},
	{TYPENAMENSP, REACH_DEPENDENTS},
	{PROCOID, REACH_DEPENDENTS | REACH_TEXTS},
	{COLLOID, REACH_TEXTS},
	{ENUMOID, REACH_TEXTS},
	{OPEROID, REACH_TEXTS},

	/* A plan may hold constants that text search functions have made with these. */
	{TSCONFIGMAP, REACH_ALL},
	{TSDICTOID, REACH_ALL},

	/* Built-in functions look these up as they run, so their safety depends on them. */
	{AMPROCNUM, REACH_ALL},
	{CASTSOURCETARGET, REACH_ALL},
	{CLAOID, REACH_ALL},

	/* The mask key is in a user mapping, and a plan may hold constants that were made with it. */
	{USERMAPPINGOID, REACH_ALL},

	/* A feed is a foreign server. */
	{FOREIGNSERVEROID, REACH_ALL},

	/* Only the listener hears of these, and it outdates all plans if a path may have changed. */
	{CONSTROID, 0},

	{NAMESPACEOID, REACH_ALL},
	{PUBLICATIONOID, REACH_ALL},
	{PUBLICATIONRELMAP, REACH_ALL},
	{PUBLICATIONNAMESPACEMAP, REACH_ALL},
};

/* Notes that an object has changed, or if "id" is 0, that any may have. */
void
inval_queue_add(InvalQueue *queue, int cache, uint32 id)
{
	if (id == 0 || queue->nnotes == MAX_NOTES)
		queue->everything = true;
	else
		queue->notes[queue->nnotes++] = (CatalogObject){cache, id};
}

/* The syscache callback. */
static void
object_changed(Datum arg, int cache, uint32 id)
{
	int reach = DatumGetInt32(arg);

	if (current == NULL || muted)
		return;
	if ((reach & REACH_ALL) || ((reach & REACH_TEXTS) && current->overloads))
		current->everything = true;
	else if (reach & REACH_DEPENDENTS)
		inval_queue_add(current, cache, id);
	if (current->listener != NULL)
		current->listener(current->listener_arg, cache, id);
}

/* The relcache callback. */
static void
relation_changed(Datum arg, Oid relid)
{
	object_changed(Int32GetDatum(REACH_DEPENDENTS), RELATION_CACHE, relid);
}

/* Registers the callbacks, once in a process. */
static void
register_callbacks(void)
{
	static bool registered = false;

	if (registered)
		return;
	registered = true;

	CacheRegisterRelcacheCallback(relation_changed, 0);
	for (size_t i = 0; i < lengthof(watched_caches); i++)
		CacheRegisterSyscacheCallback(watched_caches[i].cache,
									  object_changed,
									  Int32GetDatum(watched_caches[i].reach));
}

/* Has a function called at each invalidation, as it arrives.  It must not read the catalogs. */
void
inval_queue_listen(InvalQueue *queue, InvalListener listener, void *arg)
{
	queue->listener = listener;
	queue->listener_arg = arg;
}

/*
 * Executes invalidation messages, or if "messages" is NULL empties all caches,
 * without any of it counting as a change.
 */
void
inval_execute_muted(SharedInvalidationMessage *messages, uint32 count)
{
	muted = true;
	PG_TRY();
	{
		if (messages == NULL)
			InvalidateSystemCaches();
		for (uint32 i = 0; messages != NULL && i < count; i++)
			LocalExecuteInvalidationMessage(&messages[i]);
	}
	PG_FINALLY();
	{
		muted = false;
	}
	PG_END_TRY();
}

/* Is the invalidation in hand one of those? */
bool
inval_is_muted(void)
{
	return muted;
}

/* A memory context callback that keeps the invalidation callbacks off freed memory. */
static void
detach_queue(void *queue)
{
	if (current == queue)
		current = NULL;
}

/* Starts to take notes, for as long as the current memory context lasts. */
InvalQueue *
inval_queue_create(void)
{
	InvalQueue *queue = palloc0(sizeof(InvalQueue));

	queue->context = CurrentMemoryContext;
	queue->everything = true;
	queue->on_free.func = detach_queue;
	queue->on_free.arg = queue;
	MemoryContextRegisterResetCallback(queue->context, &queue->on_free);
	register_callbacks();
	current = queue;
	return queue;
}

/* Has anything been noted since the last drain? */
bool
inval_queue_is_pending(const InvalQueue *queue)
{
	return queue->everything || queue->nnotes > 0;
}

/*
 * Returns true if any rule or plan may be outdated.  Otherwise *relids lists
 * the relations that changed, none of which anything else depends on.
 */
bool
inval_queue_drain(InvalQueue *queue, List **relids)
{
	bool everything = queue->everything;

	*relids = NIL;
	for (int i = 0; i < queue->nnotes && !everything; i++)
	{
		CatalogObject *note = &queue->notes[i];

		if (queue->objects && hash_search(queue->objects, note, HASH_FIND, NULL))
			everything = true;
		else if (note->cache == RELATION_CACHE)
			*relids = lappend_oid(*relids, note->id);
	}
	*relids = sorted_oids(*relids);
	queue->everything = false;
	queue->nnotes = 0;
	return everything;
}

/* For when all that depended on the dependencies is gone. */
void
inval_forget_dependencies(InvalQueue *queue)
{
	hash_destroy(queue->objects);
	queue->objects = NULL;
}

/*
 * From now on the look-ups record what they read.  "subject" is the table whose
 * plan is being built, if any; a change to it outdates that plan alone.
 */
void
inval_start_recording(InvalQueue *queue, Oid subject)
{
	queue->recording = true;
	queue->subject = subject;
}

/* An error may skip this, which at worst records too much. */
void
inval_stop_recording(InvalQueue *queue)
{
	queue->recording = false;
}

/* Records a dependency, if recording is on. */
static void
depend_on_object(int cache, uint32 id)
{
	CatalogObject object = {cache, id};

	if (current == NULL || !current->recording)
		return;
	if (current->objects == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(current->context);

		current->objects =
			hash_table_create("filterdecode dependencies", CatalogObject, CatalogObject);
		MemoryContextSwitchTo(previous);
	}
	(void) hash_search(current->objects, &object, HASH_ENTER, NULL);
}

/* Likewise by OID, unless the object is built in. */
static void
depend_on_user_object(int cache, Oid oid)
{
	if (oid >= FirstNormalObjectId)
		depend_on_object(cache, GetSysCacheHashValue1(cache, ObjectIdGetDatum(oid)));
}

/* Records a dependency on a relation. */
void
inval_depend_on_relation(Oid relid)
{
	if (current != NULL && relid != current->subject)
		depend_on_object(RELATION_CACHE, relid);
}

/* Records a dependency on a type. */
void
inval_depend_on_type(Oid type)
{
	depend_on_user_object(TYPEOID, type);
}

/* Records a dependency on a function. */
void
inval_depend_on_function(Oid function)
{
	depend_on_user_object(PROCOID, function);
}

/* Records that any new function, operator, collation or enum label matters. */
void
inval_depend_on_overloads(void)
{
	if (current != NULL && current->recording)
		current->overloads = true;
}

/* Records that a type of this name matters.  Not all do: each temporary table brings two. */
void
inval_depend_on_type_name(Oid namespace, const char *name)
{
	NameData padded;

	namestrcpy(&padded, name);
	depend_on_object(TYPENAMENSP,
					 GetSysCacheHashValue2(TYPENAMENSP,
										   NameGetDatum(&padded),
										   ObjectIdGetDatum(namespace)));
}

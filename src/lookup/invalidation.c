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
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "lookup/invalidation.h"

/* Stands in for a syscache identifier, none of which is negative. */
#define RELATION_CACHE (-1)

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
	MemoryContext context;
	MemoryContextCallback on_free;
};

/*
 * Callbacks cannot be unregistered, and an error skips the plugin's shutdown,
 * so this is cleared when the memory that it points to goes away.
 */
static InvalQueue *current;

static void
take_note(int cache, uint32 id)
{
	if (current == NULL)
		return;
	if (id == 0 || current->nnotes == MAX_NOTES)
		current->everything = true;
	else
		current->notes[current->nnotes++] = (CatalogObject){cache, id};
}

static void
relation_changed(Datum arg, Oid relid)
{
	take_note(RELATION_CACHE, relid);
}

static void
object_changed(Datum arg, int cache, uint32 hash)
{
	take_note(cache, hash);
}

static void
anything_may_have_changed(Datum arg, int cache, uint32 hash)
{
	take_note(cache, 0);
}

static void
overload_changed(Datum arg, int cache, uint32 hash)
{
	if (current != NULL && current->overloads)
		current->everything = true;
}

static void
register_callbacks(void)
{
	static bool registered = false;

	if (registered)
		return;
	registered = true;

	CacheRegisterRelcacheCallback(relation_changed, 0);
	CacheRegisterSyscacheCallback(TYPEOID, object_changed, 0);
	CacheRegisterSyscacheCallback(PROCOID, object_changed, 0);
	CacheRegisterSyscacheCallback(TYPENAMENSP, object_changed, 0);
	CacheRegisterSyscacheCallback(COLLOID, overload_changed, 0);
	CacheRegisterSyscacheCallback(ENUMOID, overload_changed, 0);
	CacheRegisterSyscacheCallback(OPEROID, overload_changed, 0);
	CacheRegisterSyscacheCallback(PROCOID, overload_changed, 0);

	/* Built-in functions look these up as they run, so vetting depends on them. */
	CacheRegisterSyscacheCallback(AMPROCNUM, anything_may_have_changed, 0);
	CacheRegisterSyscacheCallback(CASTSOURCETARGET, anything_may_have_changed, 0);
	CacheRegisterSyscacheCallback(CLAOID, anything_may_have_changed, 0);

	/* The mask key is in a user mapping, and a plan may hold constants that were made with it. */
	CacheRegisterSyscacheCallback(USERMAPPINGOID, anything_may_have_changed, 0);

	CacheRegisterSyscacheCallback(NAMESPACEOID, anything_may_have_changed, 0);
	CacheRegisterSyscacheCallback(PUBLICATIONOID, anything_may_have_changed, 0);
	CacheRegisterSyscacheCallback(PUBLICATIONRELMAP, anything_may_have_changed, 0);
	CacheRegisterSyscacheCallback(PUBLICATIONNAMESPACEMAP, anything_may_have_changed, 0);
}

static void
detach_queue(void *queue)
{
	if (current == queue)
		current = NULL;
}

/* The watch lasts as long as the current memory context. */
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

static void
depend_on_object(int cache, uint32 id)
{
	CatalogObject object = {cache, id};

	if (current == NULL || !current->recording)
		return;
	if (current->objects == NULL)
	{
		HASHCTL control = {
			.keysize = sizeof(CatalogObject),
			.entrysize = sizeof(CatalogObject),
			.hcxt = current->context,
		};

		current->objects = hash_create("filterdecode dependencies",
									   64,
									   &control,
									   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	(void) hash_search(current->objects, &object, HASH_ENTER, NULL);
}

static void
depend_on_user_object(int cache, Oid oid)
{
	if (oid >= FirstNormalObjectId)
		depend_on_object(cache, GetSysCacheHashValue1(cache, ObjectIdGetDatum(oid)));
}

void
inval_depend_on_relation(Oid relid)
{
	if (current != NULL && relid != current->subject)
		depend_on_object(RELATION_CACHE, relid);
}

void
inval_depend_on_type(Oid type)
{
	depend_on_user_object(TYPEOID, type);
}

void
inval_depend_on_function(Oid function)
{
	depend_on_user_object(PROCOID, function);
}

void
inval_depend_on_overloads(void)
{
	if (current != NULL && current->recording)
		current->overloads = true;
}

/* Not all types, because each temporary table brings two. */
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

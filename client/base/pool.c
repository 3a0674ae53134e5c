/*
 * pool.c
 *		Memory and other resources that are released together.
 *
 * A failure jumps out of any depth of calls, and the program then starts again,
 * perhaps thousands of times in its life.  So, as with the server's memory
 * contexts, nothing is freed piece by piece: memory, query results and
 * connections belong to a pool, and a pool belongs to its parent.
 */
#include "postgres_fe.h"

#include "base/pool.h"

#define BLOCK_SIZE 32768

typedef struct Block
{
	struct Block *next;
	size_t size;
	char data[FLEXIBLE_ARRAY_MEMBER];
} Block;

typedef struct Resource
{
	struct Resource *next;
	void (*release)(void *);
	void *resource;
} Resource;

struct Pool
{
	Pool *parent;
	Pool *first_child;
	Pool *next_sibling;
	Resource *resources; /* the newest first */
	Block *blocks; /* likewise */
	size_t used; /* of the newest block */
	size_t size; /* of all blocks */
};

_Thread_local Pool *current_pool;

/* Makes a pool that ends with the current one, if there is one. */
Pool *
pool_create(void)
{
	Pool *pool = pg_malloc0(sizeof(Pool));

	pool->parent = current_pool;
	if (current_pool != NULL)
	{
		pool->next_sibling = current_pool->first_child;
		current_pool->first_child = pool;
	}
	return pool;
}

/* Releases all that a pool holds.  It keeps one block, as some pools are reset for every row. */
void
pool_reset(Pool *pool)
{
	while (pool->first_child != NULL)
	{
		Pool *child = pool->first_child;

		pool->first_child = child->next_sibling;
		child->parent = NULL;
		pool_destroy(child);
	}
	for (; pool->resources != NULL; pool->resources = pool->resources->next)
		pool->resources->release(pool->resources->resource);
	while (pool->size > BLOCK_SIZE)
	{
		Block *block = pool->blocks;

		pool->blocks = block->next;
		pool->size -= block->size;
		free(block);
	}
	pool->used = 0;
}

/* Releases all that a pool holds, and the pool. */
void
pool_destroy(Pool *pool)
{
	pool_reset(pool);
	if (pool->parent != NULL)
	{
		Pool **link = &pool->parent->first_child;

		while (*link != pool)
			link = &(*link)->next_sibling;
		*link = pool->next_sibling;
	}
	free(pool->blocks);
	free(pool);
}

/* Makes a pool the current one, and returns the one that was. */
Pool *
pool_switch(Pool *pool)
{
	Pool *previous = current_pool;

	current_pool = pool;
	return previous;
}

/* Makes a new pool the current one, until pool_pop(). */
Pool *
pool_push(void)
{
	return current_pool = pool_create();
}

/* Destroys what pool_push() returned. */
void
pool_pop(Pool *pool)
{
	current_pool = pool->parent;
	pool_destroy(pool);
}

/* The bytes that a pool has allocated. */
size_t
pool_size(const Pool *pool)
{
	return pool->size;
}

/* Allocates memory that is not cleared. */
void *
pool_alloc_in(Pool *pool, size_t size)
{
	size = MAXALIGN(size);
	if (pool->blocks == NULL || size > pool->blocks->size - pool->used)
	{
		Block *block = pg_malloc(offsetof(Block, data) + Max(size, BLOCK_SIZE));

		block->size = Max(size, BLOCK_SIZE);
		block->next = pool->blocks;
		pool->blocks = block;
		pool->size += block->size;
		pool->used = 0;
	}
	pool->used += size;
	return pool->blocks->data + pool->used - size;
}

/* Allocates cleared memory in the current pool. */
void *
pool_alloc(size_t size)
{
	return memset(pool_alloc_in(current_pool, size), 0, size);
}

/* Has the current pool release a resource.  The function must not fail. */
void
pool_on_release(void (*release)(void *), void *resource)
{
	Resource *entry = pool_alloc(sizeof(Resource));

	*entry = (Resource){current_pool->resources, release, resource};
	current_pool->resources = entry;
}

/* Copies a text; NULL stays NULL. */
char *
pool_strdup(const char *text)
{
	return text ? memcpy(pool_alloc(strlen(text) + 1), text, strlen(text)) : NULL;
}

/* Formats a text. */
char *
pool_printf(const char *format, ...)
{
	int saved_errno = errno;
	size_t size = 128;

	for (;;)
	{
		char *text = pool_alloc(size);
		va_list arguments;
		size_t needed;

		errno = saved_errno;
		va_start(arguments, format);
		needed = pvsnprintf(text, size, format, arguments);
		va_end(arguments);
		if (needed < size)
			return text;
		size = needed;
	}
}

/* Frees what pool_string() made. */
static void
release_string(void *string)
{
	free(((StringInfo) string)->data);
}

/* Makes an empty string that can grow. */
StringInfo
pool_string(void)
{
	StringInfo string = pool_alloc(sizeof(StringInfoData));

	initStringInfo(string);
	pool_on_release(release_string, string);
	return string;
}

/* Adds an item at the end.  A loop that is under way may not meet it. */
void
list_append(List *list, const void *item)
{
	Assert(item != NULL);
	if (list->count + 1 >= list->capacity)
	{
		void *const *items = list_items(*list);

		list->capacity = Max(8, list->capacity * 2);
		list->items = pool_alloc(list->capacity * sizeof(void *));
		memcpy(list->items, items, list->count * sizeof(void *));
	}
	list->items[list->count++] = unconstify(void *, item);
}

/* The items and a NULL, also of an empty list. */
void *const *
list_items(List list)
{
	static void *const none[] = {NULL};

	return list.items ? list.items : none;
}

/* Does a list of texts have this one? */
bool
list_has_text(List list, const char *text)
{
	foreach (const char, item, list)
		if (strcmp(item, text) == 0)
			return true;
	return false;
}

/* Joins a list of texts. */
char *
list_join(List list, const char *separator)
{
	StringInfo joined = pool_string();

	for (int i = 0; i < list.count; i++)
		appendStringInfo(joined, "%s%s", i > 0 ? separator : "", (const char *) list.items[i]);
	return joined->data;
}

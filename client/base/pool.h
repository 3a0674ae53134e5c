/*
 * pool.h
 *		Memory and other resources that are released together.
 */
#ifndef FILTERDECODE_POOL_H
#define FILTERDECODE_POOL_H

#include "lib/stringinfo.h"

typedef struct Pool Pool;

/* Where this thread's allocations go. */
extern _Thread_local Pool *current_pool;

extern Pool *pool_create(void);
extern void pool_reset(Pool *pool);
extern void pool_destroy(Pool *pool);
extern Pool *pool_switch(Pool *pool);
extern Pool *pool_push(void);
extern void pool_pop(Pool *pool);
extern size_t pool_size(const Pool *pool);

extern void *pool_alloc_in(Pool *pool, size_t size);
extern void *pool_alloc(size_t size);
extern void pool_on_release(void (*release)(void *), void *resource);
extern char *pool_strdup(const char *text);
extern char *pool_printf(const char *format, ...) pg_attribute_printf(1, 2);
extern StringInfo pool_string(void);

/* Pointers, none of them NULL, in the pool that was current when they were appended. */
typedef struct List
{
	void **items; /* ends with a NULL */
	int count;
	int capacity;
} List;

extern void list_append(List *list, const void *item);
extern void *const *list_items(List list);
extern bool list_has_text(List list, const char *text);
extern char *list_join(List list, const char *separator);

#define foreach(type, item, list)                                                                  \
	for (type *const *item##_at = (type *const *) list_items(list), *item;                         \
		 (item = *item##_at) != NULL;                                                              \
		 item##_at++)

/* Are two texts equal, or both NULL? */
static inline bool
text_equal(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

#endif

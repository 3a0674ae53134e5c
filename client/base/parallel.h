/*
 * parallel.h
 *		Shares jobs among threads.
 */
#ifndef FILTERDECODE_PARALLEL_H
#define FILTERDECODE_PARALLEL_H

#include "base/pool.h"

typedef struct Parallel
{
	List jobs; /* begun in this order */
	int workers; /* at most this many at a time */
	void *arg;

	/* Returns a worker's own state, such as its connections.  Worker 0 is the caller's thread. */
	void *(*start)(void *arg, int worker);
	void (*run)(void *state, void *job);
} Parallel;

extern void parallel_run(const Parallel *parallel);
extern void parallel_check(void);

#endif

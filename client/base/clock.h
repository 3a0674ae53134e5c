/*
 * clock.h
 *		Elapsed time.
 */
#ifndef FILTERDECODE_CLOCK_H
#define FILTERDECODE_CLOCK_H

#include <time.h>

#include "base/failure.h"

/* Milliseconds since some fixed moment. */
static inline int64
clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Waits that many milliseconds, unless the program is asked to stop. */
static inline void
clock_sleep(int64 duration)
{
	int64 end = clock_now() + duration;

	for (int64 left = duration; left > 0 && !interrupted; left = end - clock_now())
		pg_usleep(Min(left, 100) * 1000);
	interrupt_check();
}

#endif

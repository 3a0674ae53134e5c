/*
 * bench_usage.c
 *		Logs a server process's CPU time and peak memory as it exits.
 *
 * A walsender ends with its client, so sampling it from outside would miss
 * the last of its work.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "fmgr.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

static double
seconds(struct timeval time)
{
	return (double) time.tv_sec + (double) time.tv_usec / 1e6;
}

/* Only the clients that are measured give a name. */
static void
log_usage(void)
{
	struct rusage usage;

	if (application_name[0] != '\0' && getrusage(RUSAGE_SELF, &usage) == 0)
		fprintf(stderr,
				"usage: %f s, %ld kB\n",
				seconds(usage.ru_utime) + seconds(usage.ru_stime),
				usage.ru_maxrss);
}

/*
 * A walsender ignores session_preload_libraries, so the postmaster loads this.
 * Its children inherit atexit() handlers, but not those of on_proc_exit().
 */
void
_PG_init(void)
{
	atexit(log_usage);
}

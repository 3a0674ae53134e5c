/*
 * session.c
 *		Runs a command again and again, until it gets through.
 *
 * A session connects, reads what the target has stored, and goes on from there.
 * So there is one way to recover from anything, and it is the one that a new
 * process takes after a kill -9.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/clock.h"
#include "base/pool.h"
#include "base/progress.h"
#include "loop/session.h"

/* Times are in milliseconds.  The pause after a failure doubles, up to a limit. */
#define FIRST_PAUSE 100
#define LONGEST_PAUSE 10000

/* How long a command that is meant to end goes on failing before it gives up. */
#define PATIENCE 60000

static int64 paused; /* in all, since the last progress */

/* Says that the target has moved on, so that the next failure counts as a first one. */
void
session_note_progress(void)
{
	paused = 0;
}

/* Reports a transient failure, and waits. */
static void
back_off(void *arg)
{
	int64 pause = Min(paused + FIRST_PAUSE, LONGEST_PAUSE);

	pg_log_warning("%s", failure.message);
	if (failure.hint != NULL)
		pg_log_warning_hint("%s", failure.hint);
	pg_log_info("trying again in %.1f s", pause / 1000.0);
	paused += pause;
	clock_sleep(pause);
}

/* Runs sessions, each in a pool of its own.  Returns false after a failure that is final. */
bool
session_run(void (*session)(void *), void *arg, bool is_endless)
{
	for (;;)
	{
		Pool *pool = pool_push();
		bool succeeded = attempt(session, arg);

		pool_pop(pool);
		progress_end();
		if (succeeded)
			return true;
		if (failure.kind == FAILURE_RESTART)
			continue;
		if (failure.kind != FAILURE_TRANSIENT || (!is_endless && paused >= PATIENCE) ||
			!attempt(back_off, NULL))
			return false;
	}
}

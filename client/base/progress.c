/*
 * progress.c
 *		Tells how far long work has come, and how much longer it will take.
 *
 * On a terminal one line is redrawn every second.  A log gets a line now and then.
 * Work that is soon done shows nothing.
 */
#include "postgres_fe.h"

#include <pthread.h>
#include <unistd.h>

#include "common/logging.h"

#include "base/clock.h"
#include "base/progress.h"

/* Milliseconds between two reports. */
#define TERMINAL_INTERVAL 1000
#define LOG_INTERVAL 5000

/* Workers report too. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct
{
	const char *activity; /* NULL if there is none */
	int64 total;
	int64 done;
	int64 began;
	int64 reported;
	bool on_terminal;
} progress;

/* Starts on work of that size, in any unit. */
void
progress_begin(const char *activity, int64 total)
{
	progress.activity = activity;
	progress.total = Max(total, 1);
	progress.done = 0;
	progress.began = progress.reported = clock_now();
	progress.on_terminal = isatty(STDERR_FILENO);
}

/* Prints the share that is done, and an estimate that assumes an even pace. */
static void
report(int64 now)
{
	double share = Min((double) progress.done / progress.total, 0.99);
	int64 left = (int64) ((now - progress.began) * (1 - share) / share / 1000) + 1;
	char line[200];

	snprintf(line,
			 sizeof(line),
			 "%s: %d%%, about %lld %s left",
			 progress.activity,
			 (int) (share * 100),
			 (long long) (left < 120 ? left : left / 60),
			 left < 120 ? "s" : "min");
	if (progress.on_terminal)
		fprintf(stderr, "%s\033[K\r", line);
	else
		pg_log_info("%s", line);
	progress.reported = now;
}

/* Notes that more is done. */
void
progress_add(int64 amount)
{
	int64 now = clock_now();

	pthread_mutex_lock(&lock);
	progress.done += amount;
	if (progress.activity != NULL && progress.done > 0 &&
		now - progress.reported >= (progress.on_terminal ? TERMINAL_INTERVAL : LOG_INTERVAL))
		report(now);
	pthread_mutex_unlock(&lock);
}

/* Ends the work, if any, and clears its line. */
void
progress_end(void)
{
	if (progress.activity != NULL && progress.on_terminal && progress.reported > progress.began)
		fputs("\033[K", stderr);
	progress.activity = NULL;
}

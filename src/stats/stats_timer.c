/*
 * stats_timer.c
 *		Decides when a walsender writes its slot's statistics.
 *
 * The first change after a write starts a timeout, so that a transaction costs no
 * system call.  Its signal also wakes a walsender that has gone idle meanwhile, and
 * walsender_write.c then calls stats_timer_check().
 *
 * A walsender has one stream at a time, and most streams end without the shutdown
 * callback: by an error, or by the exit of the process.
 */
#include "postgres.h"

#include "replication/slot.h"
#include "storage/ipc.h"
#include "utils/timeout.h"

#include "stats/stats_timer.h"

#define WRITE_DELAY_MS 500

volatile sig_atomic_t stats_timer_expired;

static TimeoutId timeout = MAX_TIMEOUTS; /* until it is registered */
static const SlotStats *attached;
static bool has_news; /* that the file lacks */
static bool is_failing; /* the last write did, and that was logged */

/* The timeout's handler, which runs in a signal handler. */
static void
on_timeout(void)
{
	stats_timer_expired = true;
}

/* Runs before the server's own exit callback, which was registered earlier, releases the slot. */
static void
on_process_exit(int code, Datum arg)
{
	stats_timer_flush();
}

/* A memory context callback, for the end of the stream whose statistics are "arg". */
static void
detach(void *arg)
{
	if (attached == arg)
		attached = NULL;
}

/* Takes charge of writing a stream's statistics, for the life of the current memory context. */
void
stats_timer_attach(const SlotStats *stats)
{
	MemoryContextCallback *on_reset = palloc(sizeof(MemoryContextCallback));

	if (timeout == MAX_TIMEOUTS)
	{
		timeout = RegisterTimeout(USER_TIMEOUT, on_timeout);
		before_shmem_exit(on_process_exit, 0);
	}
	*on_reset = (MemoryContextCallback){detach, unconstify(SlotStats *, stats)};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, on_reset);
	attached = stats;
	has_news = is_failing = false;
}

/* Notes that the statistics have changed. */
void
stats_timer_start(void)
{
	Assert(attached != NULL);
	if (!has_news)
		enable_timeout_after(timeout, WRITE_DELAY_MS);
	has_news = true;
}

/*
 * Writes any news now, or else tries again later.  Once the slot has been released,
 * its directory may be another reader's or another slot's.
 */
void
stats_timer_flush(void)
{
	stats_timer_expired = false;
	if (!has_news || attached == NULL || MyReplicationSlot == NULL)
		return;
	has_news = false;
	is_failing = !stats_file_write(attached, is_failing ? DEBUG1 : LOG_SERVER_ONLY);
	if (is_failing)
		stats_timer_start();
}

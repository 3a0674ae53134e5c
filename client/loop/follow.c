/*
 * follow.c
 *		The loop that carries the stream to a target, exactly once.
 *
 * The target stores its position with the rows, the stream starts from there,
 * and the source is told only of a position that is durable.  Many of the
 * source's transactions share one of the target's, and most of those do not wait
 * for the disk.
 *
 * A target that turns out to need a repair commits nothing more.  The session
 * starts again, takes a snapshot, and then applies the stream up to that
 * snapshot and the repair in one transaction.  So no reader ever sees the stale
 * state.  The snapshot cannot be taken with the transaction open: were both
 * databases on one server, it would wait for that transaction for ever.
 */
#include "postgres_fe.h"

#include "base/clock.h"
#include "loop/follow.h"
#include "loop/session.h"
#include "source/stream.h"

/*
 * Times are in milliseconds.  Transactions are grouped until the stream falls silent for
 * this long,
 */
#define SILENCE 1

/* or the group is this old and nothing more has arrived, */
#define SHORT_GROUP 15

/* or it is this old. */
#define LONG_GROUP 250

/* Between two durable commits, if there are rows to confirm, and if there is only a position. */
#define BUSY_SYNC_INTERVAL 1000
#define IDLE_SYNC_INTERVAL 5000

#define MAINTENANCE_INTERVAL 100

#define NO_LIMIT PG_UINT64_MAX

struct Follower
{
	const Source *source;
	Target *target;
	Stream *stream; /* NULL until it is needed */
	Pool *stream_pool;
	Pool *scratch; /* for one step of the loop */

	XLogRecPtr position; /* the target has been given every transaction up to here */
	XLogRecPtr durable;
	int64 transactions; /* given to the target so far */
	bool in_transaction; /* of the source */
	bool is_holding; /* nothing may be committed before the snapshot's position */
	bool is_endless;

	bool has_group; /* of transactions that are not committed */
	bool has_unsynced_rows;
	int64 group_time;
	int64 sync_time;
	int64 maintenance_time;
};

/* A repair has failed since the last that succeeded. */
static bool repair_was_tried;

/* Prepares to follow from the target's position. */
Follower *
follow_create(const Source *source, Target *target)
{
	Follower *follower = pool_alloc(sizeof(Follower));

	follower->source = source;
	follower->target = target;
	follower->stream_pool = pool_create();
	follower->scratch = pool_create();
	follower->position = follower->durable = target->position;
	follower->sync_time = clock_now();
	return follower;
}

/* Starts the stream, unless it runs. */
static void
start_stream(Follower *follower)
{
	Pool *previous = pool_switch(follower->stream_pool);

	if (follower->stream == NULL)
		follower->stream = stream_start(follower->source,
										follower->position,
										follower->target->format_options,
										follower->target->wants_lines);
	pool_switch(previous);
}

/* Starts the session again if the target has found that it needs a repair. */
static inline void
restart_if_stale(const Follower *follower)
{
	if (unlikely(follower->target->needs_repair) && !follower->is_holding)
		fail(.kind = FAILURE_RESTART, .message = "the copy needs a repair");
}

/* Commits the group, and if it does so durably tells the source. */
static void
commit(Follower *follower, bool durably)
{
	Target *target = follower->target;

	Assert(!follower->in_transaction && !follower->is_holding);
	target->methods->flush(target);
	restart_if_stale(follower);
	target->methods->commit(target, follower->position, durably);
	follower->has_unsynced_rows = !durably;
	follower->has_group = false;
	session_note_progress();
	if (!durably)
		return;
	follower->durable = follower->position;
	follower->sync_time = clock_now();
	if (follower->stream != NULL)
		stream_confirm(follower->stream, follower->durable);
}

/* Should the next commit be durable, even if there is nothing but a position to store? */
static bool
is_sync_due(Follower *follower, int64 now)
{
	bool has_rows = follower->has_group || follower->has_unsynced_rows;

	return follower->position > follower->durable &&
		   (stream_take_reply_request(follower->stream) ||
			now - follower->sync_time >= (has_rows ? BUSY_SYNC_INTERVAL : IDLE_SYNC_INTERVAL));
}

/* Between two of the source's transactions: commits a group of that age, and does what is due. */
static void
pause_between(Follower *follower, int64 ripe_age)
{
	int64 now = clock_now();
	bool durably;

	if (follower->is_holding || (follower->has_group && now - follower->group_time < ripe_age))
		return;
	if ((durably = is_sync_due(follower, now)) || follower->has_group)
		commit(follower, durably);
	if (follower->is_endless && now - follower->maintenance_time >= MAINTENANCE_INTERVAL)
	{
		follower->target->methods->maintain(follower->target, follower->position);
		follower->maintenance_time = now;
		restart_if_stale(follower);
	}
}

/* Hands the next event to the target. */
static inline void
apply(Follower *follower, const Event *event)
{
	if (event->op == OP_BEGIN)
	{
		Assert(!follower->in_transaction && event->lsn > follower->position);
		if (!follower->has_group)
			follower->group_time = clock_now();
		follower->in_transaction = follower->has_group = true;
	}
	follower->target->methods->apply(follower->target, event);
	stream_advance(follower->stream);
	restart_if_stale(follower);
	if (event->op == OP_COMMIT)
	{
		follower->in_transaction = false;
		follower->position = event->lsn;
		follower->transactions++;
		pause_between(follower, follower->target->is_eager ? 0 : LONG_GROUP);
	}
}

/* With no event at hand: moves on by what the source has passed over, and waits for more. */
static void
idle(Follower *follower, XLogRecPtr limit)
{
	Stream *stream = follower->stream;

	if (!follower->in_transaction)
	{
		XLogRecPtr decoded = stream_decoded_position(stream);

		follower->position =
			Max(follower->position, follower->is_holding ? Min(decoded, limit) : decoded);
		if (follower->position >= limit || stream_wait(stream, 0))
			return;
		pause_between(follower, SHORT_GROUP);
		if (follower->has_group && !follower->is_holding && stream_wait(stream, SILENCE))
			return;
		pause_between(follower, 0);
	}
	(void) stream_wait(stream, MAINTENANCE_INTERVAL);
}

/* Stops on a signal, and first stores what can be stored. */
static void
stop_on_signal(Follower *follower)
{
	if (!follower->in_transaction && !follower->is_holding)
	{
		commit(follower, true);
		follow_stop(follower);
	}
	interrupt_check();
}

/*
 * Gives the target the transactions that commit up to a position.  While holding it
 * gives no others, and the position must then be one between two WAL records.
 */
static void
run(Follower *follower, XLogRecPtr limit)
{
	Pool *outer = current_pool;

	if (follower->position < limit)
		start_stream(follower);
	pool_switch(follower->scratch);
	while (follower->position < limit)
	{
		const Event *event = stream_peek(follower->stream);

		if (event == NULL)
			idle(follower, limit);
		else if (event->op == OP_BEGIN && event->lsn > limit && follower->is_holding)
			follower->position = limit;
		else
			apply(follower, event);
		if (unlikely(interrupted))
			stop_on_signal(follower);
		pool_reset(follower->scratch);
	}
	pool_switch(outer);
}

/*
 * Brings the target to exactly the position of a snapshot that was just taken,
 * repairs from it whatever is stale by then, and commits.
 */
void
follow_to_snapshot(Follower *follower, Snapshot *snapshot)
{
	Target *target = follower->target;

	Assert(!follower->has_group && follower->position <= snapshot->position);
	follower->is_holding = true;
	run(follower, snapshot->position);
	target->methods->flush(target);
	if (target->needs_repair)
		target->methods->repair(target, snapshot);
	follower->is_holding = false;
	commit(follower, true);
}

/*
 * Repairs what is known to be stale.  A backlog can take long, so the source's
 * tables are locked only after it, unless migrations have overtaken that before.
 */
static void
repair_if_needed(Follower *follower)
{
	Pool *pool;
	Snapshot *snapshot;

	if (!follower->target->needs_repair)
		return;
	pool = pool_push();
	snapshot = snapshot_take(follower->source);
	if (repair_was_tried)
		follower->target->methods->lock_stale(follower->target, snapshot);
	repair_was_tried = true;
	follow_to_snapshot(follower, snapshot);
	repair_was_tried = false;
	pool_pop(pool);
}

/* Returns when the target durably has all up to a position, and perhaps more. */
void
follow_until(Follower *follower, XLogRecPtr position)
{
	repair_if_needed(follower);
	run(follower, position);
	commit(follower, true);
}

/* Follows until something fails, or a signal comes. */
void
follow_forever(Follower *follower)
{
	repair_if_needed(follower);
	follower->is_endless = true;
	run(follower, NO_LIMIT);
}

/* Is there nothing for the target from its position up to the present?  This applies nothing. */
bool
follow_is_quiet(Follower *follower)
{
	XLogRecPtr present = source_reachable_position(follower->source);

	start_stream(follower);
	while (stream_peek(follower->stream) == NULL)
	{
		if (Max(follower->position, stream_decoded_position(follower->stream)) >= present)
			return true;
		interrupt_check();
		(void) stream_wait(follower->stream, MAINTENANCE_INTERVAL);
	}
	return false;
}

/* How many of the source's transactions the target has been given. */
int64
follow_transactions(const Follower *follower)
{
	return follower->transactions;
}

/* Ends the stream, with all committed.  It starts again by itself if it is needed. */
void
follow_stop(Follower *follower)
{
	Assert(!follower->has_group);
	if (follower->stream != NULL)
		stream_stop(follower->stream);
	pool_reset(follower->stream_pool);
	follower->stream = NULL;
}

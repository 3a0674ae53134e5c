/*
 * sink_commands.c
 *		The commands "copy", "status" and "drop", for files and Kafka.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/clock.h"
#include "base/quote.h"
#include "commands/commands.h"
#include "files/file_sink.h"
#include "kafka/kafka_sink.h"
#include "loop/follow.h"
#include "source/feed.h"

/*
 * Half of the advisory lock that "copy" holds on the source.  Its slot gives the other.
 */
#define LOCK_CLASS "1717859187"

/* How long a process that was just killed may keep its locks, in milliseconds. */
#define LOCK_WAIT 3000

/* What outlasts a session. */
static struct
{
	bool had_lock;
	bool has_rule; /* the command line's options, if any, are the copy's */
	bool has_announced;
	XLogRecPtr goal; /* of --once */
} run;

/* Sets up the sink that the command line names. */
static Sink *
open_sink(const Invocation *invocation, Source *source)
{
	const char *target = invocation->target.conninfo;

	if (invocation->target_kind == TARGET_FILES)
		return file_sink_create(source, target + strlen(FILES_SCHEME));
	return kafka_sink_create(source, target + strlen(KAFKA_SCHEME), invocation->kafka_settings);
}

/* Reads the state, and names the slot.  Fails if the sink has a copy of another source. */
static void
read_state(const Invocation *invocation, Sink *sink)
{
	SinkState *state = &sink->state;

	*state = sink_state_parse(sink->methods->read_state(sink));
	if (state->phase == SINK_NONE)
		state->slot = invocation->slot ? invocation->slot : sink_default_slot(sink);
	else if (state->phase == SINK_DROPPED)
		fail(.message = "the target holds the events of a copy that was dropped",
			 .hint = "Start a new copy in another directory, or under another topic prefix.");
	else if (invocation->slot != NULL && strcmp(invocation->slot, state->slot) != 0)
		fail(.message = pool_printf("the target's copy uses slot \"%s\"", state->slot),
			 .hint = "Leave out --slot.");
	else if (!text_equal(state->source_system, source_system(sink->source)) ||
			 !text_equal(state->source_database, source_database_oid(sink->source)))
		fail(.message = "the target is a copy of another database");
	feed_use(sink->source, state->slot);
}

/* Tries for the lock on the source. */
static bool
try_lock_slot(Sink *sink)
{
	return db_is_true(sink->source->db,
					  "SELECT pg_try_advisory_lock(" LOCK_CLASS ", hashtext($1))",
					  sink->state.slot);
}

/* Takes a lock.  The failure is transient if an earlier session of ours may still hold it. */
static void
lock(Sink *sink, bool (*try_lock)(Sink *))
{
	int64 end = clock_now() + LOCK_WAIT;

	while (!try_lock(sink))
	{
		if (clock_now() >= end)
			fail(.kind = run.had_lock ? FAILURE_TRANSIENT : FAILURE_ERROR,
				 .message = "a \"filterdecode copy\" is running for this target",
				 .hint = "Stop that first.");
		clock_sleep(20);
	}
}

/* Reads the state, once no other process can change it.  Only the state has the slot's name. */
static void
lock_state(const Invocation *invocation, Sink *sink)
{
	read_state(invocation, sink);
	lock(sink, try_lock_slot);
	read_state(invocation, sink);
}

/*
 * Gives the copy the command line's options.  Returns false if the rule fails its check.
 */
static bool
adopt_options(Invocation *invocation, Sink *sink)
{
	Source *source = sink->source;
	Invocation rule = *invocation;
	bool is_new = sink->state.phase == SINK_NONE;

	rule.options = sink_take_reader_options(sink, invocation->options);
	sink_use_feed(sink);
	if (is_new && source_slot(source).exists)
		fail(.message = pool_printf("the source already has a slot \"%s\"", source->slot),
			 .hint =
				 "If it is left from an earlier copy to this target, run \"filterdecode drop\". Otherwise choose a name with --slot.");

	/* Without its rule, a masked copy must not become a full one. */
	if (!is_new && (run.has_rule || rule.options.count == 0) && !feed_exists(source, (List){0}))
		fail(.message =
				 pool_printf("the source has lost feed \"%s\", which held the rule", source->slot),
			 .hint = "Give the rule again with -o, or call filterdecode.set_feed().");
	if (is_new || (!run.has_rule && !feed_exists(source, rule.options)))
	{
		if (!copy_adopt_rule(&rule, source))
		{
			invocation->status = rule.status;
			return false;
		}
	}
	else if (!run.has_rule && invocation->options.count > rule.options.count)
		(void) describe_tables(source, source->db); /* fails on a bad option */

	if (is_new)
	{
		sink->state.phase = SINK_NEW;
		sink->state.source_system = source_system(source);
		sink->state.source_database = source_database_oid(source);
	}
	if (invocation->rotate_size >= 0)
		sink->state.rotate_size = invocation->rotate_size;
	return true;
}

/* Cleans up after a crash, and loads unless the stream can go on.  Returns whether it loaded. */
static bool
load_if_needed(Sink *sink, const char *timeline)
{
	SinkState *state = &sink->state;
	bool has_events = sink->methods->recover(sink) || state->position != InvalidXLogRecPtr;
	bool replaces = has_events && state->phase != SINK_NEW;
	const char *gap = "a load was interrupted";

	if (state->phase == SINK_FOLLOW)
		gap = source_find_gap(sink->source,
							  source_slot(sink->source),
							  state->position,
							  text_equal(timeline, state->source_timeline));
	if (gap == NULL)
		return false;
	if (replaces)
		pg_log_warning("%s, so every table will be truncated and loaded again", gap);
	state->source_timeline = timeline;
	if (state->phase == SINK_NEW)
		sink_store(sink);
	sink_load(sink, replaces);
	return true;
}

/* A session of "filterdecode copy". */
void
sink_command_copy(void *arg)
{
	Invocation *invocation = arg;
	Source *source = source_connect(&invocation->source);
	const char *timeline = source_timeline(source);
	Sink *sink = open_sink(invocation, source);
	Follower *follower;

	if (sink->methods->try_lock != NULL)
		lock(sink, sink->methods->try_lock);
	lock_state(invocation, sink);
	run.had_lock = true;
	if (!adopt_options(invocation, sink))
		return;
	run.has_rule = true;
	if (invocation->once && run.goal == InvalidXLogRecPtr)
		run.goal = source_reachable_position(source);

	if (!load_if_needed(sink, timeline) &&
		(invocation->options.count > 0 || invocation->rotate_size >= 0))
		sink_store(sink);
	sink->base.position = sink->state.position;
	follower = follow_create(source, &sink->base);
	if (invocation->once)
	{
		follow_until(follower, run.goal);
		follow_stop(follower);
		return;
	}
	if (!run.has_announced)
		pg_log_info("following the source through slot \"%s\"", source->slot);
	run.has_announced = true;
	follow_forever(follower);
}

/* What the copy is doing. */
static const char *
activity(const Sink *sink)
{
	bool is_running =
		db_is_true(sink->source->db,
				   "SELECT true FROM pg_locks JOIN pg_database d ON d.oid = database"
				   " WHERE (locktype, classid, objid, datname) ="
				   " ('advisory', " LOCK_CLASS ", hashtext($1)::oid, current_database())",
				   sink->state.slot);

	if (sink->state.phase == SINK_FOLLOW)
		return is_running ? "following" : "stopped";
	return is_running ? "loading" : "stopped during a load";
}

/* Prints a line for each table that the stream has met, from the source's statistics. */
static void
print_tables(const Source *source)
{
	PGresult *tables =
		db_query(source->db,
				 "SELECT relation, sent, ' (stale since ' || date_trunc('second', stale_since)"
				 " || ': ' || stale_reason || ')' AS note FROM filterdecode.stats"
				 " WHERE slot = $1 ORDER BY stale_since IS NULL, 1",
				 source->slot);

	printf("\n%13s  %s\n", "rows streamed", "table");
	for (int row = 0; row < PQntuples(tables); row++)
	{
		const char *note = db_field(tables, row, "note");

		printf("%13s  %s%s\n",
			   db_field(tables, row, "sent"),
			   db_field(tables, row, "relation"),
			   note ? note : "");
	}
}

/* A session of "filterdecode status".  It takes no lock, so a follower goes on. */
void
sink_command_status(void *arg)
{
	Invocation *invocation = arg;
	Sink *sink = open_sink(invocation, source_connect(&invocation->source));

	read_state(invocation, sink);
	if (sink->state.phase == SINK_NONE)
		fail(.message = "the target has no copy", .hint = "Start one with \"filterdecode copy\".");
	status_print_field("state", activity(sink));
	status_print_slot(sink->source, sink->state.position);
	print_tables(sink->source);
}

/* The arguments and the result of find_copy(). */
typedef struct Search
{
	const Invocation *invocation;
	Source *source;
	Sink *sink;
} Search;

/* For attempt(). */
static void
find_copy(void *arg)
{
	Search *search = arg;

	search->sink = open_sink(search->invocation, search->source);
	search->sink->state = sink_state_parse(search->sink->methods->read_state(search->sink));
}

/* For attempt(). */
static void
store_dropped(void *arg)
{
	Sink *sink = arg;

	sink->state.phase = SINK_DROPPED;
	sink_store(sink);
}

/* A session of "filterdecode drop".  The slot must go even if the target is full, or gone. */
void
sink_command_drop(void *arg)
{
	Invocation *invocation = arg;
	Search search = {invocation, source_connect(&invocation->source)};

	if (!attempt(find_copy, &search))
	{
		failure.hint = "If the target is gone for good, name its slot with --slot.";
		if (failure.kind != FAILURE_ERROR || invocation->slot == NULL)
			failure_raise(&failure);
		pg_log_warning("%s", failure.message);
		drop_orphan(search.source, invocation->slot);
	}
	else
	{
		lock_state(invocation, search.sink);
		if (search.sink->state.phase == SINK_NONE)
			drop_orphan(search.source, search.sink->state.slot);
		else
		{
			feed_drop(search.source);
			if (!attempt(store_dropped, search.sink))
				pg_log_warning("%s", failure.message);
		}
	}
	pg_log_info("dropped slot \"%s\"; the target keeps its data", search.source->slot);
}

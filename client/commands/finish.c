/*
 * finish.c
 *		filterdecode finish: the cut-over, once the application has stopped writing.
 *
 * Until its last commit on the target it changes nothing that "copy" could not go
 * on from, so a refusal costs nothing.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/clock.h"
#include "base/quote.h"
#include "commands/existing_copy.h"
#include "postgres/sequences.h"
#include "postgres/state.h"
#include "postgres/sync.h"
#include "postgres/upkeep.h"

/* For how many milliseconds the source must be quiet before the cut-over is even begun. */
#define QUIET_TIME 1000
#define POLL_TIME 20

#define WRITE_LOCKS                                                                                \
	" FROM pg_locks WHERE mode = 'RowExclusiveLock' AND relation = ANY ($1)"                       \
	" AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"

/* Says why the cut-over is refused, and returns false. */
static bool
refuse(const char *reason, const char *hint)
{
	pg_log_error("%s", reason);
	pg_log_error_hint("%s", hint);
	return false;
}

/* Refuses because of writes. */
static bool
refuse_writes(const char *reason)
{
	return refuse(
		reason,
		"Stop the application, and run \"filterdecode finish\" again. The copy goes on as it was.");
}

/*
 * Waits a while for the transactions that have written to some SourceTables, whose rows
 * may all be another tenant's.  Returns the table of one that stays open, or NULL.
 */
static const char *
wait_for_writers(Db *db, List tables)
{
	List leaves = {0};
	const char *writers;
	const char *written = NULL;

	foreach (const SourceTable, table, tables)
		foreach (const char, leaf, table->leaves)
			list_append(&leaves, leaf);

	writers = db_value(db, "SELECT array_agg(virtualtransaction)" WRITE_LOCKS, array_text(leaves));
	for (int waited = 0; writers != NULL && waited < QUIET_TIME; waited += POLL_TIME)
	{
		clock_sleep(POLL_TIME);
		written =
			db_value(db,
					 "SELECT relation::regclass" WRITE_LOCKS " AND virtualtransaction = ANY ($2)",
					 array_text(leaves),
					 writers);
		if (written == NULL)
			break;
	}
	return written;
}

/* Has nothing been written to the copy's rows since the target's position, committed or not? */
static bool
is_quiet(const PgTarget *target, Follower *follower, List tables)
{
	/* In this order, a transaction that commits meanwhile is seen by one of the two. */
	const char *written = wait_for_writers(target->source->db, tables);

	if (written != NULL)
		return refuse_writes(
			pool_printf("writes are still arriving: an open transaction has written to %s",
						written));
	return follow_is_quiet(follower) || refuse_writes("writes are still arriving");
}

/* Names what the target lacks, or has only as it once was, although it equals the rule's result. */
static void
report_gaps(const PgTarget *target)
{
	List views =
		db_column(target->db,
				  "SELECT oid::regclass FROM pg_class WHERE relkind = 'm' AND relispopulated");

	source_report_uncopied(target->source);
	foreach (const char, view, views)
		pg_log_info("materialized view %s has not followed its tables; refresh it", view);
}

/* Brings the target up to date with a quiet source, and makes it a database of its own. */
static bool
cut_over(PgTarget *target, Follower *follower)
{
	Source *source = target->source;
	Snapshot *snapshot;
	const Schema *schema;
	int64 transactions;

	if (!upkeep_now(target, follower))
		return refuse_writes("a migration is under way");
	transactions = follow_transactions(follower);
	follow_stop(follower);
	clock_sleep(QUIET_TIME);
	if (!is_quiet(target, follower, describe_tables(source, source->db)))
		return false;

	snapshot = snapshot_take(source);
	snapshot_lock(snapshot, snapshot->tables);
	follow_to_snapshot(follower, snapshot);
	if (follow_transactions(follower) != transactions)
		return refuse_writes("writes are still arriving");
	schema = schema_read_snapshot(target, snapshot);

	pg_target_begin(target);
	if (verify_tables(target, snapshot).count > 0)
		return refuse(
			"the copy differs from the rule's result",
			"Run \"filterdecode verify --repair\", and then \"filterdecode finish\" again.");
	if (!sync_schema(target, schema, SYNC_FINISH))
		fail(.kind = FAILURE_RESTART, .message = "the copy needs a repair");
	schema_report_differences(target, schema);
	report_gaps(target);
	sequences_copy(target, true);
	if (!is_quiet(target, follower, snapshot->tables))
		return false;
	state_set_phase(target, PHASE_ENDED);
	db_exec(target->db, "COMMIT");
	return true;
}

/* A session of "filterdecode finish". */
void
command_finish(void *arg)
{
	Invocation *invocation = arg;
	PgTarget *target = copy_connect(invocation);

	state_lock_for_a_while(target);
	copy_identify(invocation, target);
	if (target->state.phase != PHASE_ENDED)
	{
		Pool *pool;

		copy_require_loaded(target);
		copy_reopen(target, false);
		pool = pool_push();
		if (!cut_over(target, follow_create(target->source, &target->base)))
		{
			invocation->status = EXIT_DIFFERENT;
			return;
		}
		pool_pop(pool);
	}
	copy_end(target);
	pg_log_info("finished: the target is on its own, and slot \"%s\" is dropped",
				target->source->slot);
}

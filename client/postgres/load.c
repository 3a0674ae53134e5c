/*
 * load.c
 *		The first load: schema, rows, and then indexes.
 *
 * Each table counts as stale until the transaction that loads it commits.  So an
 * interrupted load needs nothing of its own to resume: the stream brings the
 * loaded tables up to a new snapshot, and the others are repaired from that.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/parallel.h"
#include "base/progress.h"
#include "base/quote.h"
#include "postgres/load.h"
#include "postgres/sequences.h"
#include "postgres/stale.h"
#include "postgres/state.h"
#include "postgres/sync.h"
#include "postgres/transfer.h"

typedef struct Load
{
	PgTarget *target;
	Snapshot *snapshot;
	int jobs;
	Schema *schema;
} Load;

/* One table's rows. */
typedef struct Job
{
	Transfer transfer;
	bool was_tried;
	bool is_done;
} Job;

/* A worker's connections. */
typedef struct Loader
{
	Db *from;
	Db *to;
	bool holds_locks;
} Loader;

/* Parallel.start callback.  The first worker has the connection that has locked the tables. */
static void *
start_loader(void *arg, int worker)
{
	const Load *load = arg;
	Loader *loader = pool_alloc(sizeof(Loader));

	loader->holds_locks = worker == 0;
	loader->from = worker == 0 ? load->snapshot->db : snapshot_connect(load->snapshot);
	loader->to = worker == 0 ? load->target->db : db_connect(load->target->endpoint);
	return loader;
}

/* For attempt(). */
static void
lock_table(void *arg)
{
	const Transfer *transfer = arg;

	db_exec(transfer->from, "%s", transfer->source->lock);
}

/*
 * Parallel.run callback.  If a migration is waiting for the first worker's lock, any
 * other worker would queue behind it for ever, and so leaves the table to the first.
 */
static void
load_table(void *state, void *arg)
{
	const Loader *loader = state;
	Job *job = arg;
	Transfer *transfer = &job->transfer;

	transfer->from = loader->from;
	transfer->to = loader->to;
	db_exec(loader->from, "SAVEPOINT job");
	job->was_tried = loader->holds_locks || attempt(lock_table, transfer);
	if (job->was_tried)
	{
		/* FREEZE needs the TRUNCATE, and spares the target a second write of every page. */
		db_exec(loader->to,
				"BEGIN; SET LOCAL synchronous_commit = off; TRUNCATE %s",
				transfer->table->from);
		if ((job->is_done = transfer_try(transfer)))
			stale_delete(loader->to, transfer->table->name);
		db_exec(loader->to, "%s", job->is_done ? "COMMIT" : "ROLLBACK");
	}
	else if (!failure_has_sqlstate("55P03"))
		failure_raise(&failure);
	db_exec(loader->from, "ROLLBACK TO job; RELEASE job");
}

/* For qsort(): the largest table first, so that the workers end together. */
static int
compare_jobs(const void *a, const void *b)
{
	int64 first = (*(Job *const *) a)->transfer.estimate;
	int64 second = (*(Job *const *) b)->transfer.estimate;

	return (first < second) - (first > second);
}

/* A Job for each table. */
static List
plan_jobs(const Load *load)
{
	List jobs = {0};
	int64 total = 0;

	foreach (const SourceTable, source, load->snapshot->tables)
	{
		Job *job = pool_alloc(sizeof(Job));
		const Table *table = table_find(load->target, source->name);

		if (!describe_is_copied(source) || source->is_parent)
			continue;
		job->transfer = (Transfer){
			.snapshot = load->snapshot,
			.source = source,
			.leaves = source->leaves,
			.table = table,
			.copy = pool_printf("COPY %s %s FROM STDIN (FREEZE)",
								table->quoted,
								table_writable_columns(table)),
			.estimate = snapshot_estimate_rows(load->snapshot, source->leaves),
		};
		total += job->transfer.estimate;
		list_append(&jobs, job);
	}
	if (jobs.count > 0)
		qsort(jobs.items, jobs.count, sizeof(Job *), compare_jobs);
	progress_begin("loading", total);
	return jobs;
}

/*
 * Loads all tables.  One whose rows violate a constraint is left to a repair, which can
 * drop that.
 */
static void
load_rows(Load *load)
{
	List jobs = plan_jobs(load);
	bool all_done = true;
	int64 rows = 0;

	parallel_run(&(Parallel){jobs, load->jobs, load, start_loader, load_table});
	foreach (Job, job, jobs)
	{
		if (!job->was_tried)
			load_table(start_loader(load, 0), job);
		rows += job->transfer.rows;
		all_done &= job->is_done;
	}
	progress_end();
	if (!all_done)
		fail(.kind = FAILURE_RESTART, .message = "some tables are not loaded");
	pg_log_info("loaded %lld %s into %d %s",
				(long long) rows,
				rows == 1 ? "row" : "rows",
				jobs.count,
				jobs.count == 1 ? "table" : "tables");
}

/* For snapshot_run(): all that the first snapshot is needed for. */
static void
load_snapshot(void *arg)
{
	Load *load = arg;

	load_create_schema(load->target, load->snapshot);
	load_rows(load);
	load->schema = schema_read_snapshot(load->target, load->snapshot);
}

/* With all rows there: lets go of the source's tables, and creates indexes and all else. */
static void
complete(const Load *load)
{
	PgTarget *target = load->target;

	snapshot_release(load->snapshot);
	sync_build_indexes(target, load->schema, load->jobs);
	if (!sync_schema(target, load->schema, SYNC_FIRST))
		fail(.kind = FAILURE_RESTART, .message = "the copy needs a repair");
	sequences_copy(target, false);
	pg_target_begin(target);
	load_run_pending(target);
	state_set_phase(target, PHASE_FOLLOW);
	db_exec(target->db, "COMMIT");
}

/* Creates the slot, and makes the target equal to the rule's result at its start. */
void
load_start(PgTarget *target, int jobs)
{
	Pool *pool = pool_push();
	Load load = {target, NULL, jobs};

	/* One that an earlier attempt made has lost its snapshot. */
	source_drop_slot(target->source);
	load.snapshot = snapshot_take_with_slot(target->source);
	snapshot_lock(load.snapshot, load.snapshot->tables);
	snapshot_run(load.snapshot, load_snapshot, &load);
	complete(&load);
	pool_pop(pool);
}

/* Goes on with a load that was interrupted. */
void
load_resume(PgTarget *target, Follower *follower, int jobs)
{
	Pool *pool = pool_push();
	Load load = {target, snapshot_take(target->source), jobs};

	pg_log_info("resuming the first load");
	snapshot_lock(load.snapshot, load.snapshot->tables);
	follow_to_snapshot(follower, load.snapshot);
	follow_stop(follower);
	load.schema = schema_read_snapshot(target, load.snapshot);
	complete(&load);
	pool_pop(pool);
}

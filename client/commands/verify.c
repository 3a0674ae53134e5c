/*
 * verify.c
 *		filterdecode verify: compares the target with the rule's result at one position.
 *
 * It takes the copy over from a running "copy" only for as long as it needs to
 * bring the target to a snapshot's position, and to take a snapshot of that too.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/clock.h"
#include "base/progress.h"
#include "base/quote.h"
#include "commands/existing_copy.h"
#include "loop/follow.h"
#include "postgres/columns.h"
#include "postgres/compare.h"
#include "postgres/schema.h"
#include "postgres/stale.h"
#include "postgres/state.h"
#include "source/feed.h"

/* How long a subscription may take to confirm what the source has, in milliseconds. */
#define SUBSCRIPTION_PATIENCE 15000

typedef struct Verification
{
	PgTarget *target;
	const Snapshot *snapshot;
	bool corrects; /* the rows that differ, at once */

	List differing; /* QualifiedNames of tables */
	int tables;
	int64 rows;
} Verification;

/* Does a subscription keep the target, rather than this program? */
static bool
is_subscriber(const PgTarget *target)
{
	return target->state.phase == PHASE_NONE;
}

/* What keeps a table's rows from being compared, or NULL. */
static const char *
find_obstacle(const PgTarget *target, const SourceTable *source, const Table *table)
{
	const Json *columns = json_member(source->description, "columns");

	if (source->problem != NULL)
		return pool_printf("is withheld by the source: %s", source->problem);
	if (table == NULL)
		return "is missing on the target";
	foreach_json (column, columns)
		if (table_column_number(table, json_text(column, "name")) < 0)
			return pool_printf("lacks column \"%s\" on the target", json_text(column, "name"));
	if (!is_subscriber(target) && columns_differ(table, columns, COLUMNS_BY_NAME))
		return "has other columns or types on the target";
	return NULL;
}

/* Compares one table's rows, and prints how they differ.  Returns false if they still do. */
static bool
verify_rows(Verification *verification, Comparison *comparison)
{
	Db *db = verification->target->db;
	bool is_equal = false;

	db_exec(db, "SAVEPOINT verify");
	compare_stage(comparison, comparison->source->leaves);
	verification->rows += comparison->rows;
	if (!compare_rows(comparison))
		printf("table %s cannot hold the source's rows: %s\n",
			   name_label(comparison->table->name),
			   failure.message);
	else if (!(is_equal = comparison->surplus + comparison->lacking == 0))
	{
		compare_print(comparison);
		if (verification->corrects)
		{
			pg_target_refuse_active_logic(verification->target, comparison->table->oid);
			compare_correct(comparison);
			compare_end(comparison);
			db_exec(db, "RELEASE verify");
			pg_log_info("repaired %s", name_label(comparison->table->name));
			return true;
		}
	}

	/* Unlike DROP TABLE, this also frees the temporary tables' locks and files. */
	db_exec(db, "ROLLBACK TO verify; RELEASE verify");
	return is_equal;
}

/* Compares one table, if there is anything to compare. */
static bool
verify_table(Verification *verification, const SourceTable *source)
{
	PgTarget *target = verification->target;
	const Table *table = table_find(target, source->name);
	Comparison comparison = {target, verification->snapshot, source, table};
	const char *obstacle = find_obstacle(target, source, table);

	if (source->is_ignored || source->is_parent || (source->problem != NULL && table == NULL))
		return true;
	verification->tables++;
	if (obstacle != NULL)
	{
		printf("table %s %s\n", name_label(source->name), obstacle);
		return false;
	}
	comparison.estimate = snapshot_estimate_rows(verification->snapshot, source->leaves);
	return verify_rows(verification, &comparison);
}

/* For snapshot_run(). */
static void
verify_all(void *arg)
{
	Verification *verification = arg;
	PgTarget *target = verification->target;
	const Snapshot *snapshot = verification->snapshot;
	List leaves = {0};

	foreach (const SourceTable, source, snapshot->tables)
		foreach (const char, leaf, describe_is_copied(source) ? source->leaves : (List){0})
			list_append(&leaves, leaf);
	progress_begin("comparing", snapshot_estimate_rows(snapshot, leaves));
	foreach (const SourceTable, source, snapshot->tables)
	{
		Pool *pool = pool_push();
		bool is_equal = verify_table(verification, source);

		pool_pop(pool);
		if (!is_equal)
			list_append(&verification->differing, &source->name);
	}
	progress_end();

	foreach (const QualifiedName, name, is_subscriber(target) ? (List){0} : table_all_names(target))
	{
		if (describe_find(snapshot->tables, *name) != NULL || table_find(target, *name)->is_parent)
			continue;
		printf("table %s is not in the rule's result\n", name_label(*name));
		list_append(&verification->differing, name);
		verification->tables++;
	}
}

/* Compares every table inside the target's open transaction, and prints the result. */
static void
run_verification(Verification *verification)
{
	int count;

	snapshot_run(verification->snapshot, verify_all, verification);
	if ((count = verification->differing.count) > 0)
		printf("%d of %d tables %s\n",
			   count,
			   verification->tables,
			   count == 1 ? "differs" : "differ");
	else
		printf("the copy equals the rule's result: %lld %s in %d %s\n",
			   (long long) verification->rows,
			   verification->rows == 1 ? "row" : "rows",
			   verification->tables,
			   verification->tables == 1 ? "table" : "tables");
	fflush(stdout);
}

/*
 * Compares a target that is at the snapshot's position, and returns the QualifiedNames
 * that differ.
 */
List
verify_tables(PgTarget *target, const Snapshot *snapshot)
{
	Verification verification = {target, snapshot};

	run_verification(&verification);
	return verification.differing;
}

/* Keeps the target's tables as they are now for this connection, and lets a follower go on. */
static void
freeze_target(PgTarget *target)
{
	List tables = {0};

	foreach (const QualifiedName, name, table_all_names(target))
		list_append(&tables, name_quoted(*name));
	db_exec(target->db, "BEGIN ISOLATION LEVEL REPEATABLE READ");
	if (tables.count > 0)
		db_exec(target->db, "LOCK %s IN ACCESS SHARE MODE", list_join(tables, ", "));
	state_unlock(target);
}

/* Verifies a copy of this program's.  Returns whether it is equal in the end. */
static bool
verify_copy(const Invocation *invocation, PgTarget *target)
{
	Follower *follower;
	Snapshot *snapshot;
	List differing;
	bool is_equal = true;

	copy_identify(invocation, target);
	copy_require_loaded(target);
	if (invocation->options.count > 0)
		fail(.message = "the copy is verified under its own rule", .hint = "Leave out -o.");
	copy_reopen(target, false);

	/* Most of any backlog goes first, as the snapshot's locks keep migrations waiting. */
	follower = follow_create(target->source, &target->base);
	follow_until(follower, source_flushed_position(target->source));
	snapshot = snapshot_take(target->source);
	snapshot_lock(snapshot, snapshot->tables);
	follow_to_snapshot(follower, snapshot);
	follow_stop(follower);

	schema_report_differences(target, schema_read_snapshot(target, snapshot));
	if (invocation->repair)
		pg_target_begin(target);
	else
		freeze_target(target);
	differing = verify_tables(target, snapshot);
	db_exec(target->db, "ROLLBACK");
	if (!invocation->repair || differing.count == 0)
		return differing.count == 0;

	foreach (const QualifiedName, name, differing)
		stale_mark(target, *name, NULL, "it differs from the rule's result");
	follow_to_snapshot(follower, snapshot);
	foreach (const QualifiedName, name, differing)
		is_equal &= stale_find(target, *name)->state != STALE_WITHHELD;
	return is_equal;
}

/* Waits until the slot's subscriber has confirmed a position.  Returns false if it does not. */
static bool
await_subscriber(const Source *source, XLogRecPtr position)
{
	int64 end = clock_now() + SUBSCRIPTION_PATIENCE;
	Slot slot;

	while ((slot = source_slot(source)).confirmed < position && slot.is_active && clock_now() < end)
		clock_sleep(20);
	return slot.confirmed >= position;
}

/* Fails if the plugin's functions are missing.  A subscription does not need them. */
static void
require_extension(const Source *source)
{
	if (db_value(source->db, "SELECT to_regclass('filterdecode.feeds')") == NULL)
		fail(.message = "the source lacks the current version of extension \"filterdecode\"",
			 .hint = "Create or update it there, as a superuser.");
}

/* Adds the subscription's publications to the rule, unless the command line names some. */
static void
add_publications(const PgTarget *target)
{
	Source *source = target->source;
	const char *publications =
		db_value(target->db,
				 "SELECT string_agg(quote_ident(name), ',')"
				 " FROM pg_subscription JOIN pg_database d ON d.oid = subdbid,"
				 " unnest(subpublications) AS name"
				 " WHERE subslotname = $1 AND datname = current_database()",
				 source->slot);

	for (int i = 0; i < source->options.count; i += 2)
		if (pg_strncasecmp(source->options.items[i], "publication", strlen("publication")) == 0)
			return;
	if (publications == NULL && source->options.count == 0)
		fail(.message =
				 pool_printf("the target has no subscription that uses slot \"%s\"", source->slot),
			 .hint = "If something else keeps the target, give its rule with -o.");
	if (publications == NULL)
		return;
	list_append(&source->options, "publications");
	list_append(&source->options, publications);
}

/*
 * Verifies a copy that a subscription keeps.  Nothing can hold that at a position but a
 * quiet source.
 */
static bool
verify_subscription(const Invocation *invocation, PgTarget *target)
{
	Source *source = target->source;
	Verification verification = {target, NULL, invocation->repair};
	Snapshot *snapshot;
	bool has_caught_up;

	feed_use(source, invocation->slot);
	if (!source_slot(source).exists)
		fail(.message = pool_printf("the source has no slot \"%s\"", source->slot));
	require_extension(source);
	if (!feed_exists(source, (List){0}))
		source->options = (List){0};
	foreach (const char, text, invocation->options)
		list_append(&source->options, text);
	add_publications(target);
	verification.snapshot = snapshot = snapshot_take(source);
	snapshot_lock(snapshot, snapshot->tables);
	has_caught_up = await_subscriber(source, snapshot->position);
	if (!has_caught_up && invocation->repair && source_slot(source).is_active)
		fail(.message =
				 "the subscription is behind, so a repair would clash with what it has yet to apply",
			 .hint = "Stop the writes on the source, and wait for it to catch up.");
	if (!has_caught_up)
		pg_log_warning(
			"the subscription has not confirmed all that the source has, and may only be behind");

	db_exec(target->db, "BEGIN ISOLATION LEVEL REPEATABLE READ");
	run_verification(&verification);
	db_exec(target->db, "COMMIT");
	return verification.differing.count == 0;
}

/* A session of "filterdecode verify". */
void
command_verify(void *arg)
{
	Invocation *invocation = arg;
	PgTarget *target = copy_connect(invocation);
	bool is_equal;

	state_lock_for_a_while(target);
	if (is_subscriber(target) && invocation->slot == NULL)
		fail(.message = "the target has no copy",
			 .hint = "If a subscription keeps it, name that subscription's slot with --slot.");
	is_equal = (is_subscriber(target) ? verify_subscription : verify_copy)(invocation, target);
	invocation->status = is_equal ? EXIT_SUCCESS : EXIT_DIFFERENT;
}

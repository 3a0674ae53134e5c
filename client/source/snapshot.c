/*
 * snapshot.c
 *		The rule's result as of one position in the stream.
 *
 * Only a new slot gives a snapshot together with its position, so each snapshot
 * after the first load's comes from a temporary one.  Rows are seen as of that
 * position, but the plugin reads them with the catalogs of the present.  Hence
 * tables are locked as by a SELECT, and if DDL got in before that, the caller
 * starts again.
 */
#include "postgres_fe.h"

#include <poll.h>

#include "base/parallel.h"
#include "base/queries.h"
#include "base/quote.h"
#include "source/snapshot.h"

/* COPY's binary format has a header, and before each row's only value a count and a length. */
#define COPY_HEADER_SIZE 19
#define COPY_ROW_HEADER_SIZE 6

/* Opens another connection that has the snapshot, until the current pool ends. */
Db *
snapshot_connect(const Snapshot *snapshot)
{
	Db *db = db_connect(snapshot->source->endpoint);

	/*
	 * Giving up on a lock before any deadlock check runs keeps a migration from being its
	 * victim.
	 */
	db_exec(db,
			"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
			"SET TRANSACTION SNAPSHOT %s; SET LOCAL lock_timeout = '100ms'",
			quote_literal(snapshot->id));
	return db;
}

/* Has the feed changed since the snapshot, or a type, or a relation whose OID the query gives? */
static bool
has_changed(const Snapshot *snapshot, Db *db, const char *scope)
{
	return text_equal(
		db_first_value(db_exec(db,
							   "WITH RECURSIVE feed (name) AS (SELECT %s), scope (oid) AS (%s)\n%s",
							   quote_literal(snapshot->source->slot),
							   scope,
							   catalog_changed_sql)),
		"t");
}

/* Fails if so. */
static void
require_unchanged(const Snapshot *snapshot, Db *db, const char *scope)
{
	if (has_changed(snapshot, db, scope))
		fail(.kind = FAILURE_TRANSIENT,
			 .message = "a migration on the source overtook the snapshot");
}

/*
 * Calls a function that uses the snapshot.  Its failure is transient if DDL can have caused it,
 * or the loss of the exporter, without which the snapshot cannot be imported.
 */
void
snapshot_run(const Snapshot *snapshot, void (*function)(void *), void *arg)
{
	const char *advice;

	if (attempt(function, arg))
		return;

	/* The last line of the plugin's hint can offer what a snapshot must not do. */
	if (failure.hint != NULL && (advice = strrchr(failure.hint, '\n')) != NULL &&
		strstr(advice, "on-error=skip") != NULL)
		failure.hint = pool_printf("%.*s", (int) (advice - failure.hint), failure.hint);
	if (failure.kind == FAILURE_ERROR &&
		has_changed(snapshot,
					snapshot->exporter,
					"SELECT oid FROM pg_class WHERE relpersistence <> 't'"))
		failure.kind = FAILURE_TRANSIENT;
	failure_raise(&failure);
}

/* For snapshot_run(): opens the first connection that has the snapshot, and lists its tables. */
static void
import(void *arg)
{
	Snapshot *snapshot = arg;
	Pool *outer = pool_switch(snapshot->connections);

	snapshot->db = snapshot_connect(snapshot);
	pool_switch(outer);
	snapshot->tables = describe_tables(snapshot->source, snapshot->db);
}

/*
 * Creates the source's slot or a temporary one, and returns its snapshot.  This
 * waits for every transaction on that server that has written and is open.
 */
static Snapshot *
take(const Source *source, bool is_temporary)
{
	Snapshot *snapshot = pool_alloc(sizeof(Snapshot));
	Pool *outer = pool_switch(snapshot->connections = pool_create());
	Db *exporter = db_connect_replication(source->endpoint);
	const char *slot = is_temporary
						   ? pool_printf("filterdecode_snapshot_%d", PQbackendPID(exporter->conn))
						   : source->slot;
	PGresult *created;

	/* The server leaves a snapshot unprotected for a moment if it exports it by itself. */
	db_exec(exporter, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
	exporter->slow_notice = "waiting for the source's open transactions to end";
	created = db_exec(exporter,
					  "CREATE_REPLICATION_SLOT %s %s LOGICAL filterdecode (SNAPSHOT 'use')",
					  quote_name(slot),
					  is_temporary ? "TEMPORARY" : "");
	exporter->slow_notice = NULL;
	snapshot->source = source;
	snapshot->exporter = exporter;
	snapshot->position = lsn_parse(db_field(created, 0, "consistent_point"));
	snapshot->id = db_first_value(db_exec(exporter, "SELECT pg_export_snapshot()"));
	pool_switch(outer);

	snapshot_run(snapshot, import, snapshot);
	if (is_temporary)
		db_exec(exporter, "SELECT pg_drop_replication_slot(%s)", quote_literal(slot));
	return snapshot;
}

/* Takes a snapshot of the present. */
Snapshot *
snapshot_take(const Source *source)
{
	return take(source, true);
}

/* Creates the source's slot, and returns the snapshot with which its stream begins. */
Snapshot *
snapshot_take_with_slot(const Source *source)
{
	return take(source, false);
}

/* Ends the snapshot's transactions, and so its locks.  Its position and tables stay valid. */
void
snapshot_release(Snapshot *snapshot)
{
	pool_reset(snapshot->connections);
	snapshot->db = snapshot->exporter = NULL;
}

/* The arguments of lock_tables(). */
typedef struct Locking
{
	const Snapshot *snapshot;
	List tables;
} Locking;

/* For snapshot_run(), since a table may have lost its name after it was described. */
static void
lock_tables(void *arg)
{
	const Locking *locking = arg;
	const Snapshot *snapshot = locking->snapshot;
	List statements = {0};
	List oids = {0};

	foreach (const SourceTable, table, locking->tables)
	{
		if (describe_is_copied(table))
			list_append(&statements, table->lock);
		list_append(&oids, table->oid);
		foreach (const char, leaf, table->leaves)
			list_append(&oids, leaf);
	}
	db_exec(snapshot->db, "%s", list_join(statements, ";"));
	require_unchanged(snapshot,
					  snapshot->db,
					  pool_printf("SELECT unnest(%s::oid[])", quote_literal(array_text(oids))));
}

/* Locks SourceTables, so that they stay as the snapshot has them.  Fails if it is too late. */
void
snapshot_lock(const Snapshot *snapshot, List tables)
{
	snapshot_run(snapshot, lock_tables, &(Locking){snapshot, tables});
}

/* For a name that the snapshot's tables lack: fails if the reason may be later DDL. */
void
snapshot_require_absent(const Snapshot *snapshot, QualifiedName name)
{
	require_unchanged(snapshot,
					  snapshot->db,
					  pool_printf("SELECT c.oid FROM pg_class c JOIN pg_namespace n"
								  " ON n.oid = relnamespace WHERE (nspname, relname) = (%s, %s)",
								  quote_literal(name.schema),
								  quote_literal(name.name)));
}

/* Adds the quoted names of the tables that a node of EXPLAIN, or one below it, scans. */
static void
collect_scanned(const Json *plan, List *names)
{
	if (json_member(plan, "Relation Name") != NULL)
		list_append(names,
					quote_qualified(json_text(plan, "Schema"), json_text(plan, "Relation Name")));
	foreach_json (child, json_member(plan, "Plans"))
		collect_scanned(child, names);
}

/* The arguments and the result of prune_leaves(). */
typedef struct Pruning
{
	Db *db;
	const SourceTable *table;
	const char *where;
	List leaves;
} Pruning;

/* Asks the planner which partitions it would read. */
static void
prune_leaves(void *arg)
{
	Pruning *pruning = arg;
	const SourceTable *table = pruning->table;
	PGresult *plans =
		db_exec(pruning->db,
				"EXPLAIN (VERBOSE, FORMAT JSON) SELECT FROM (SELECT %s FROM %s) t WHERE %s",
				quote_names(json_texts(json_member(table->description, "plain"))),
				name_quoted(table->name),
				pruning->where);
	List names = {0};

	collect_scanned(json_member(json_parse_copy(db_first_value(plans))->first, "Plan"), &names);
	pruning->leaves =
		db_column(pruning->db,
				  "SELECT unnest($1::regclass[])::oid INTERSECT SELECT unnest($2::oid[])",
				  array_text(names),
				  array_text(table->leaves));
}

/* Those of a table's leaves that can hold rows for which a predicate on its output is true. */
List
snapshot_leaves_where(const Snapshot *snapshot, const SourceTable *table, const char *where)
{
	Pruning pruning = {snapshot->db, table, where};

	if (where != NULL && db_attempt(snapshot->db, prune_leaves, &pruning))
		return pruning.leaves;
	return table->leaves;
}

/* Roughly how many rows these locked leaves store. */
int64
snapshot_estimate_rows(const Snapshot *snapshot, List leaves)
{
	return strtoll(
		db_value(snapshot->db,
				 "SELECT coalesce(sum(pg_relation_size(oid) / 8192 * CASE WHEN relpages > 0"
				 " AND reltuples > 0 THEN reltuples / relpages ELSE 80 END), 0)::bigint + 1"
				 " FROM pg_class WHERE oid = ANY ($1)",
				 array_text(leaves)),
		NULL,
		10);
}

/* Passes on the rows of a COPY TO STDOUT that belong to the table, or for NULL all, skimmed. */
static void
receive_rows(Db *db, const SourceTable *table, RowReceiver receiver, void *arg)
{
	bool is_view = table != NULL && json_is_true(table->description, "is_view");
	Pool *row_pool = pool_push();
	int skip = COPY_HEADER_SIZE + COPY_ROW_HEADER_SIZE;
	char *data;
	int length;

	while ((length = PQgetCopyData(db->conn, &data, true)) >= 0)
	{
		Event event;

		if (length == 0)
		{
			parallel_check();
			db_wait(db, POLLIN);
			continue;
		}
		pool_reset(row_pool);
		pool_on_release(PQfreemem, data);

		/* The last message has no row, and a leaf gives the rows of all its views. */
		if (length > skip && table == NULL)
		{
			event_skim(&event, data + skip, length - skip);
			receiver(arg, &event);
		}
		else if (length > skip)
		{
			event_parse(&event, data + skip, length - skip);
			if (event.op == OP_INSERT &&
				(is_view ? name_equal(event.copy, table->name) : !json_member(event.json, "view")))
				receiver(arg, &event);
		}
		skip = COPY_ROW_HEADER_SIZE;
	}
	pool_pop(row_pool);
	db_require(db, length == -1);
	(void) db_finish(db);
}

/* Reads a locked table's rows from these leaves, on a connection that has the snapshot. */
void
snapshot_read(const Snapshot *snapshot, Db *db, const SourceTable *table, List leaves,
			  RowReceiver receiver, void *arg)
{
	const char *options = quote_literal(array_text(snapshot->source->options));

	foreach (const char, leaf, leaves)
	{
		/* The rollback releases the locks on its indexes, of which all leaves have too many. */
		db_exec(db,
				"SAVEPOINT leaf; COPY (SELECT filterdecode.snapshot_leaf(%s::text[] ||"
				" '{format,json,values,text,on-error,stop}', %s::oid)) TO STDOUT (FORMAT binary)",
				options,
				leaf);
		receive_rows(db, table, receiver, arg);
		db_exec(db, "ROLLBACK TO leaf; RELEASE leaf");
	}

	/* No lock on a table keeps the labels of its enums from being renamed, or the feed as it is. */
	if (json_is_true(table->description, "has_own_types") ||
		db_is_true(db, "SELECT true FROM pg_foreign_server WHERE xmax <> '0'"))
		require_unchanged(snapshot, db, "SELECT 0::oid");
}

/*
 * Skims all events of these locked leaves, as the source's options have them.
 */
void
snapshot_read_lines(const Snapshot *snapshot, List leaves, RowReceiver receiver, void *arg)
{
	const char *options = quote_literal(array_text(snapshot->source->options));

	foreach (const char, leaf, leaves)
	{
		db_exec(snapshot->db,
				"SAVEPOINT leaf; COPY (SELECT filterdecode.snapshot_leaf(%s::text[], %s::oid))"
				" TO STDOUT (FORMAT binary)",
				options,
				leaf);
		receive_rows(snapshot->db, NULL, receiver, arg);
		db_exec(snapshot->db, "ROLLBACK TO leaf; RELEASE leaf");
	}
	require_unchanged(snapshot, snapshot->db, "SELECT 0::oid");
}

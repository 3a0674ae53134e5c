/*
 * source.c
 *		The database that is copied, and the slot that serves the copy.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/clock.h"
#include "base/queries.h"
#include "base/quote.h"
#include "source/source.h"

/* How long a walsender may take to notice that its client has gone, in milliseconds. */
#define SLOT_RELEASE_TIME 3000

/* Connects, until the current pool ends. */
Source *
source_connect(Endpoint *endpoint)
{
	Source *source = pool_alloc(sizeof(Source));

	source->endpoint = endpoint;
	source->db = db_connect(endpoint);
	return source;
}

/* The cluster's identifier, which its standbys share. */
const char *
source_system(const Source *source)
{
	return db_value(source->db, "SELECT system_identifier FROM pg_control_system()");
}

/* The timeline, which a failover changes.  Asking also shows early that the role may replicate. */
const char *
source_timeline(const Source *source)
{
	Pool *outer = current_pool;
	Pool *pool = pool_push();
	PGresult *result = db_exec(db_connect_replication(source->endpoint), "IDENTIFY_SYSTEM");
	const char *timeline;

	if (!db_is_true(source->db, "SELECT current_setting('wal_level') = 'logical'"))
		fail(.message = "the source does not allow logical decoding",
			 .hint = "Run this, and restart the server:\nALTER SYSTEM SET wal_level = logical;");

	pool_switch(outer);
	timeline = pool_strdup(db_field(result, 0, "timeline"));
	pool_pop(pool);
	return timeline;
}

/* The database's OID, which unlike its name stays the same. */
const char *
source_database_oid(const Source *source)
{
	return db_value(source->db, "SELECT oid FROM pg_database WHERE datname = current_database()");
}

/* Is it in recovery? */
bool
source_is_standby(const Source *source)
{
	return db_is_true(source->db, "SELECT pg_is_in_recovery()");
}

/* Names what it has that no copy can get, which an application may miss after a cut-over. */
void
source_report_uncopied(const Source *source)
{
	foreach (const char, what, db_column(source->db, uncopied_sql))
		pg_log_info("left out %s, which logical decoding does not carry", what);
}

/* Creates or updates the extension if need be, in a transaction that the caller may roll back. */
void
source_install_extension(const Source *source)
{
	const char *version =
		db_value(source->db, "SELECT extversion FROM pg_extension WHERE extname = 'filterdecode'");
	const char *sql =
		version == NULL ? "CREATE EXTENSION filterdecode;" : "ALTER EXTENSION filterdecode UPDATE;";

	Assert(db_in_transaction(source->db));
	if ((version == NULL || strcmp(version, "1.0.0") == 0) && !db_try(source->db, sql))
		fail(.message = "the source lacks the current version of extension \"filterdecode\"",
			 .detail = failure.message,
			 .hint =
				 pool_printf("Install filterdecode on its server, and run this as a superuser:\n%s",
							 sql));
}

/* A position that lies after every commit so far, flushed or not. */
XLogRecPtr
source_current_position(const Source *source)
{
	return lsn_parse(db_value(source->db,
							  "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()"
							  " ELSE pg_current_wal_insert_lsn() END"));
}

/* A position that the stream can reach at once.  Some commits may lie after it. */
XLogRecPtr
source_flushed_position(const Source *source)
{
	return lsn_parse(db_value(source->db,
							  "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()"
							  " ELSE pg_current_wal_flush_lsn() END"));
}

/*
 * A position after every commit so far, which the stream will reach even if nobody writes again. It
 * reads only WAL that is flushed, so a commit of our own follows any that is not.
 */
XLogRecPtr
source_reachable_position(const Source *source)
{
	XLogRecPtr position = source_current_position(source);

	Assert(!db_in_transaction(source->db));
	db_query(source->db,
			 "SELECT CASE WHEN pg_is_in_recovery() THEN NULL"
			 " WHEN pg_current_wal_flush_lsn() < $1 THEN pg_current_xact_id() END",
			 lsn_text(position));
	return position;
}

/* Looks the slot up. */
Slot
source_slot(const Source *source)
{
	PGresult *result =
		db_query(source->db,
				 "SELECT plugin = 'filterdecode' AND database = current_database() AS ours,"
				 " wal_status = 'lost' AS lost, active, confirmed_flush_lsn AS confirmed"
				 " FROM pg_replication_slots WHERE slot_name = $1",
				 source->slot);

	if (PQntuples(result) == 0)
		return (Slot){0};
	return (Slot){.exists = true,
				  .is_ours = db_field_is_true(result, 0, "ours"),
				  .is_lost = db_field_is_true(result, 0, "lost"),
				  .is_active = db_field_is_true(result, 0, "active"),
				  .confirmed = lsn_parse(db_field(result, 0, "confirmed"))};
}

/* Fails if the slot's name is taken by one that cannot be the copy's. */
void
source_refuse_foreign_slot(const Source *source, Slot slot)
{
	if (slot.exists && !slot.is_ours)
		fail(.message =
				 pool_printf("slot \"%s\" belongs to another database or plugin", source->slot));
}

/* Why the slot cannot go on from a position that a target has stored, or NULL. */
const char *
source_find_gap(const Source *source, Slot slot, XLogRecPtr position, bool is_same_timeline)
{
	if (!slot.exists || !slot.is_ours)
		return "the slot is gone";
	if (slot.is_lost)
		return "the source has removed WAL that the slot needed";
	if (!is_same_timeline)
		return "the source is on another timeline";
	if (slot.confirmed > position)
		return "the slot is ahead of the target";
	if (position > source_current_position(source))
		return "the source has gone back in time";
	return NULL;
}

/* Creates the slot, and returns the position from which it streams. */
XLogRecPtr
source_create_slot(const Source *source)
{
	return lsn_parse(
		db_value(source->db,
				 "SELECT lsn FROM pg_create_logical_replication_slot($1, 'filterdecode')",
				 source->slot));
}

/* Gives the slot's last reader a moment to release it.  If it does not, the next use will fail. */
void
source_await_slot(const Source *source)
{
	int64 end = clock_now() + SLOT_RELEASE_TIME;

	while (source_slot(source).is_active && clock_now() < end)
		clock_sleep(10);
}

/* Drops the slot, if there is one. */
void
source_drop_slot(const Source *source)
{
	Slot slot = source_slot(source);

	if (!slot.exists)
		return;
	source_refuse_foreign_slot(source, slot);

	/* One that was still being created vanishes with its creator. */
	source_await_slot(source);
	db_query(
		source->db,
		"SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1",
		source->slot);
}

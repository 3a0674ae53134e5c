/*
 * state.c
 *		What the target stores about its copy, and who may work on it.
 *
 * Two advisory locks, held by the very connection that applies the rows, keep
 * programs apart.  "copy" holds the follower's lock, so a second "copy" fails.
 * Whoever changes the target holds the work lock.  "verify", "finish" and "drop"
 * ask the follower for that one, and it waits until they are done.
 */
#include "postgres_fe.h"

#include "common/hashfn.h"
#include "common/logging.h"

#include "base/clock.h"
#include "base/queries.h"
#include "base/quote.h"
#include "postgres/state.h"

/* The keys of the advisory locks.  The first half spells "fdec". */
#define LOCK_CLASS "1717855587"
#define FOLLOWER_LOCK "1"
#define WORK_LOCK "2"

/* In milliseconds: how long the server may take to notice that a killed follower is gone. */
#define FOLLOWER_EXIT_TIME 2000

static const char *const phase_names[] = {"none", "new", "load", "follow", "ended"};

/* Reads the state, or notes that there is none. */
void
state_read(PgTarget *target)
{
	State *state = &target->state;
	PGresult *result;

	*state = (State){PHASE_NONE};
	if (db_value(target->db, "SELECT to_regclass('filterdecode_copy.state')") == NULL)
		return;
	result = db_query(target->db, "TABLE filterdecode_copy.state");
	if (PQntuples(result) != 1)
		fail(.message =
				 "table filterdecode_copy.state of the target does not have exactly one row");

	while (state->phase < PHASE_ENDED &&
		   strcmp(phase_names[state->phase], db_field(result, 0, "phase")) != 0)
		state->phase++;
	state->slot = db_field(result, 0, "slot");
	state->source_system = db_field(result, 0, "source_system");
	state->source_timeline = db_field(result, 0, "source_timeline");
	state->source_database = db_field(result, 0, "source_database");
	target->base.position = lsn_parse(db_field(result, 0, "position"));
}

/* Fails unless the target, whose follower's lock we hold, can take a new copy. */
void
state_require_empty(const PgTarget *target)
{
	const char *table = db_value(
		target->db,
		"SELECT oid::regclass FROM pg_class c WHERE relkind IN ('r', 'p', 'f', 'm', 'v')"
		" AND oid >= 16384 AND relpersistence <> 't' AND NOT EXISTS (SELECT FROM pg_depend"
		" WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e')) ORDER BY oid");

	if (db_is_true(target->source->db,
				   "SELECT true FROM pg_locks WHERE locktype = 'advisory' AND classid = " LOCK_CLASS
				   " AND pid = $1 AND database ="
				   " (SELECT oid FROM pg_database WHERE datname = current_database())",
				   pool_printf("%d", PQbackendPID(target->db->conn))))
		fail(.message = "the source and the target are the same database");
	if (table != NULL)
		fail(.message = "the target is not empty",
			 .detail = pool_printf("It has %s, and no copy that could be resumed.", table),
			 .hint = "Create a database for the copy.");
}

/* Claims the target for the source's slot. */
void
state_create(PgTarget *target, const char *timeline)
{
	db_exec(target->db, "BEGIN; %s", state_sql);
	db_query(target->db,
			 "INSERT INTO filterdecode_copy.state VALUES ($1, $2, $3, $4, 'new')",
			 target->source->slot,
			 source_system(target->source),
			 source_database_oid(target->source),
			 timeline);
	db_exec(target->db, "COMMIT");
	state_read(target);
}

/* Stores the phase. */
void
state_set_phase(PgTarget *target, Phase phase)
{
	db_query(target->db, "UPDATE filterdecode_copy.state SET phase = $1", phase_names[phase]);
	target->state.phase = phase;
}

/* Stores a position to which the stream did not lead. */
void
state_set_position(PgTarget *target, XLogRecPtr position, const char *timeline)
{
	db_query(target->db,
			 "UPDATE filterdecode_copy.state SET position = $1, source_timeline = $2",
			 lsn_text(position),
			 timeline);
	target->base.position = position;
}

/* Removes the state, which leaves an ordinary database. */
void
state_drop(PgTarget *target)
{
	db_exec(target->db, "DROP SCHEMA filterdecode_copy CASCADE");
	target->state.phase = PHASE_NONE;
}

/* A slot's name that shows the target database, and differs for others of that name. */
char *
state_default_slot(const PgTarget *target)
{
	PGconn *conn = target->db->conn;
	char *address = pool_printf("%s:%s/%s", PQhost(conn), PQport(conn), PQdb(conn));
	char *name = pool_printf("filterdecode_%.40s_%08x",
							 PQdb(conn),
							 hash_bytes((unsigned char *) address, strlen(address)));

	for (char *c = name; *c != '\0'; c++)
		if (strchr("abcdefghijklmnopqrstuvwxyz0123456789", *c = pg_ascii_tolower(*c)) == NULL)
			*c = '_';
	return name;
}

/* Takes the locks of "copy", and reads the state.  The failure is transient for a later session. */
void
state_lock_to_follow(PgTarget *target)
{
	static bool had_lock;
	int64 end = clock_now() + FOLLOWER_EXIT_TIME;

	while (
		!db_is_true(target->db, "SELECT pg_try_advisory_lock(" LOCK_CLASS ", " FOLLOWER_LOCK ")"))
	{
		if (clock_now() > end)
			fail(.kind = had_lock ? FAILURE_TRANSIENT : FAILURE_ERROR,
				 .message = "another \"filterdecode copy\" is working on this target");
		clock_sleep(20);
	}
	had_lock = true;
	db_exec(target->db, "LISTEN filterdecode_copy");
	db_exec(target->db, "SELECT pg_advisory_lock(" LOCK_CLASS ", " WORK_LOCK ")");
	state_read(target);
}

/* Waits in the work lock's queue for a moment. */
static void
await_work_lock(void *db)
{
	db_exec(db,
			"SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_lock(" LOCK_CLASS ", " WORK_LOCK
			")");
}

/* Takes the work lock, from a follower if there is one, and reads the state. */
void
state_lock_for_a_while(PgTarget *target)
{
	for (int tries = 0;; tries++)
	{
		db_exec(target->db, "NOTIFY filterdecode_copy");
		if (attempt(await_work_lock, target->db))
			break;
		if (!failure_has_sqlstate("55P03"))
			failure_raise(&failure);
		if (tries == 2)
			pg_log_info(
				"waiting for another filterdecode to end a load, a repair or a transaction");
	}
	state_read(target);
}

/* Lets the follower go on. */
void
state_unlock(PgTarget *target)
{
	db_exec(target->db, "SELECT pg_advisory_unlock_all()");
}

/* Ends the follower's session if another command has asked for the work lock. */
void
state_give_way(PgTarget *target)
{
	PGnotify *request;

	db_require(target->db, PQconsumeInput(target->db->conn));
	if ((request = PQnotifies(target->db->conn)) == NULL)
		return;
	PQfreemem(request);
	fail(.kind = FAILURE_RESTART, .message = "another command wants the target");
}

/* Is "copy" running? */
bool
state_has_follower(const PgTarget *target)
{
	return db_is_true(target->db,
					  "SELECT true FROM pg_locks WHERE locktype = 'advisory' AND granted"
					  " AND (classid, objid) = (" LOCK_CLASS ", " FOLLOWER_LOCK ") AND database ="
					  " (SELECT oid FROM pg_database WHERE datname = current_database())");
}

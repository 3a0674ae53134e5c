/*
 * upkeep.c
 *		Notices DDL that the stream does not carry, and finds the moment to follow it.
 *
 * The source's catalogs are those of the present, and the target lags.  So what is
 * read from them waits until the stream has got to that present, and is thrown
 * away if a table has changed in between.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/clock.h"
#include "base/queries.h"
#include "postgres/sequences.h"
#include "postgres/sync.h"
#include "postgres/upkeep.h"

/* Milliseconds between two looks at the source's catalogs, and at its sequences. */
#define CATALOG_INTERVAL 1000
#define SEQUENCE_INTERVAL 3000

/* With very many tables a look takes long, and then it takes no more than this part of the time. */
#define DUTY_CYCLE 50

typedef struct Upkeep
{
	int64 catalog_time; /* of the next look */
	int64 sequence_time;
	char fingerprint[64]; /* of the catalogs that the target has followed; empty if none */
	bool has_warned;

	/* What was read and waits, in its pool. */
	Pool *pool;
	const Schema *schema; /* or NULL */
	const char *schema_fingerprint;
	XLogRecPtr before; /* the source's position just before it was read */
	XLogRecPtr after;
} Upkeep;

/* Makes the state.  The first look will find a change. */
Upkeep *
upkeep_create(void)
{
	Upkeep *upkeep = pool_alloc(sizeof(Upkeep));

	upkeep->pool = pool_create();
	upkeep->catalog_time = upkeep->sequence_time = clock_now() + CATALOG_INTERVAL;
	return upkeep;
}

/* Has the next look find a change, as the target has lost something. */
void
upkeep_request(PgTarget *target)
{
	target->upkeep->fingerprint[0] = '\0';
}

/* Reads the source's schema.  A migration's lock makes it fail, rather than hold up the stream. */
static void
read_schema(void *arg)
{
	PgTarget *target = arg;
	Upkeep *upkeep = target->upkeep;
	const Source *source = target->source;
	Pool *previous = pool_switch(upkeep->pool);
	const Schema *schema;

	upkeep->schema = NULL;
	pool_reset(upkeep->pool);
	upkeep->before = source_current_position(source);
	db_exec(source->db,
			"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = '100ms'");
	upkeep->schema_fingerprint = db_value(source->db, fingerprint_sql);
	schema = schema_read(target, source->db, describe_tables(source, source->db));
	db_exec(source->db, "COMMIT");
	upkeep->after = source_reachable_position(source);
	upkeep->schema = schema;
	pool_switch(previous);
}

/* Copies the sequences, likewise without waiting. */
static void
copy_sequences(void *arg)
{
	PgTarget *target = arg;

	db_exec(target->source->db, "BEGIN READ ONLY; SET LOCAL lock_timeout = '100ms'");
	sequences_copy(target, false);
	db_exec(target->source->db, "COMMIT");
}

/* Runs one of those two.  A refusal, as when DDL gets in between, only puts it off. */
static bool
try_step(PgTarget *target, void (*step)(void *))
{
	Db *db = target->source->db;

	if (attempt(step, target))
		return true;
	if (!failure_has_sqlstate("55P03") &&
		(failure.kind != FAILURE_ERROR || failure.sqlstate == NULL))
		failure_raise(&failure);
	if (failure.kind == FAILURE_ERROR && !target->upkeep->has_warned)
		pg_log_warning("could not follow indexes, constraints or sequences for now: %s",
					   failure.message);
	target->upkeep->has_warned |= failure.kind == FAILURE_ERROR;
	if (db_in_transaction(db))
		db_exec(db, "ROLLBACK");
	return false;
}

/*
 * Applies the schema that waits, now that the stream has got to it.  Returns false if it
 * is outdated.
 */
static bool
apply_schema(PgTarget *target)
{
	Upkeep *upkeep = target->upkeep;
	const Schema *schema = upkeep->schema;

	upkeep->schema = NULL;
	if (target->last_migration > upkeep->before)
		return false;
	if (!sync_schema(target, schema, SYNC_FOLLOW))
		fail(.kind = FAILURE_RESTART, .message = "the copy needs a repair");
	strlcpy(upkeep->fingerprint, upkeep->schema_fingerprint, sizeof(upkeep->fingerprint));
	upkeep->has_warned = false;
	upkeep->sequence_time = 0;
	return true;
}

/* Does what is due.  The target has committed all up to that position. */
void
upkeep_poll(PgTarget *target, XLogRecPtr position)
{
	Upkeep *upkeep = target->upkeep;
	int64 start = clock_now();

	if (upkeep->schema != NULL && position >= upkeep->after)
		(void) apply_schema(target);
	else if (upkeep->schema == NULL && start >= upkeep->catalog_time)
	{
		const char *fingerprint = db_value(target->source->db, fingerprint_sql);

		upkeep->catalog_time = start + Max(CATALOG_INTERVAL, (clock_now() - start) * DUTY_CYCLE);
		if (strcmp(fingerprint, upkeep->fingerprint) != 0)
			(void) try_step(target, read_schema);
	}
	else if (start >= upkeep->sequence_time)
	{
		(void) try_step(target, copy_sequences);
		upkeep->sequence_time = start + Max(SEQUENCE_INTERVAL, (clock_now() - start) * DUTY_CYCLE);
	}
}

/*
 * Follows the stream up to the present, and then the schema.  Returns false if DDL got in
 * the way.
 */
bool
upkeep_now(PgTarget *target, Follower *follower)
{
	if (!try_step(target, read_schema))
		return false;
	follow_until(follower, target->upkeep->after);
	return apply_schema(target) && try_step(target, copy_sequences);
}

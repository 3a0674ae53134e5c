/*
 * pg_target.h
 *		A PostgreSQL database as the target.
 */
#ifndef FILTERDECODE_PG_TARGET_H
#define FILTERDECODE_PG_TARGET_H

#include "loop/target.h"

/* How far a copy has come. */
typedef enum Phase
{
	PHASE_NONE, /* the database has no copy */
	PHASE_NEW, /* it has claimed a slot's name, and has nothing else */
	PHASE_LOAD, /* it has its tables and a position, but may lack rows and indexes */
	PHASE_FOLLOW,
	PHASE_ENDED, /* "finish" or "drop" has only the source's slot and feed left to remove */
} Phase;

/* The row of filterdecode_copy.state, as it was read. */
typedef struct State
{
	Phase phase;
	const char *slot;
	const char *source_system;
	const char *source_database;
	const char *source_timeline;
} State;

typedef struct PgTarget
{
	Target base;
	Pool *pool; /* lasts as long as the target */
	Source *source;
	Endpoint *endpoint;
	Db *db;
	Db *side; /* see pg_target_side() */
	State state;
	bool is_replica; /* session_replication_role keeps triggers and rules from firing */
	bool has_upserts; /* so a delete may find no row */

	struct TableCache *tables;
	struct Batch *batch;
	struct Migration *migration;
	struct Upkeep *upkeep;
	List stale; /* see stale.h */

	XLogRecPtr transaction; /* the commit of the source's transaction in hand */
	XLogRecPtr last_migration; /* that of the last one with a change of schema */
	char source_time[64]; /* the time of the former */
} PgTarget;

extern PgTarget *pg_target_connect(Endpoint *endpoint, Source *source);
extern void pg_target_prepare(PgTarget *target);
extern void pg_target_refuse_active_logic(const PgTarget *target, const char *oid);

/* Opens a transaction, unless one is open. */
static inline void
pg_target_begin(PgTarget *target)
{
	if (!db_in_transaction(target->db))
		db_exec(target->db, "BEGIN");
}

/* Likewise, for DDL.  Its locks keep readers waiting, so the transaction is to end soon. */
static inline void
pg_target_begin_migration(PgTarget *target)
{
	pg_target_begin(target);
	target->last_migration = target->transaction;
	target->base.is_eager = true;
}

/* A second connection, for what must be committed at once while a transaction is open. */
static inline Db *
pg_target_side(PgTarget *target)
{
	Pool *previous = pool_switch(target->pool);

	if (target->side == NULL)
		target->side = db_connect(target->endpoint);
	pool_switch(previous);
	return target->side;
}

#endif

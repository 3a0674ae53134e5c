/*
 * pg_target.c
 *		A PostgreSQL database as the target: what becomes of each kind of event.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "postgres/batch.h"
#include "postgres/migrate.h"
#include "postgres/repair.h"
#include "postgres/stale.h"
#include "postgres/state.h"
#include "postgres/types.h"
#include "postgres/upkeep.h"
#include "source/feed.h"

/* The table to which an event's rows go, or NULL if a repair is to supply them. */
static Table *
writable_table(PgTarget *target, QualifiedName name)
{
	Table *table;

	if (target->stale.count > 0 && stale_is_whole(target, name))
		return NULL;
	if ((table = table_find(target, name)) != NULL && !table->is_parent)
		return table;
	stale_mark(target, name, NULL, "the target lacks the table");
	return NULL;
}

/*
 * Applies a truncate.  Unlike TRUNCATE, DELETE leaves older snapshots their rows,
 * waits for no reader, and is not refused for a foreign key.
 */
static void
apply_truncate(PgTarget *target, const Event *event)
{
	const Table *table;

	batch_flush(target);
	if ((table = writable_table(target, event->copy)) == NULL)
		return;
	pg_target_begin(target);
	db_exec(target->db, "DELETE FROM %s", table->from);
	migrate_note_truncate(target, table);
}

/* The predicate for the rows that a stale event is about, or NULL for all. */
static const char *
stale_rows(PgTarget *target, const Event *event)
{
	const char *where = json_text(event->json, "where");
	const char *route = json_text(event->json, "route");

	return where == NULL && route != NULL ? repair_route_predicate(target, event->copy, route)
										  : where;
}

/* TargetMethods.apply callback. */
static void
apply(Target *self, const Event *event)
{
	PgTarget *target = (PgTarget *) self;
	Table *table;

	if (batch_continue_run(target, event))
		return;
	switch (event->op)
	{
		case OP_INSERT:
		case OP_UPDATE:
		case OP_DELETE:
		case OP_UPSERT:
			if ((table = writable_table(target, event->copy)) != NULL)
				batch_add(target, table, event);
			break;
		case OP_BEGIN:
			target->transaction = event->lsn;
			strlcpy(target->source_time,
					json_text(event->json, "time"),
					sizeof(target->source_time));
			break;
		case OP_COMMIT:
			migrate_end_transaction(target);
			break;
		case OP_TRUNCATE:
			apply_truncate(target, event);
			break;
		case OP_SCHEMA:
			batch_flush(target);
			migrate_table(target, event);
			break;
		case OP_TYPE:
			batch_flush(target);
			types_apply(target, event->json);
			break;
		case OP_STALE:
			stale_mark(target,
					   event->copy,
					   stale_rows(target, event),
					   json_text(event->json, "reason"));
			break;
		case OP_SKIPPED:
			if (!stale_is_whole(target, event->copy))
				stale_mark(
					target,
					event->copy,
					NULL,
					pool_printf(
						"the source could not deliver one %s (SQLSTATE %s); \"filterdecode check\" may say why",
						json_text(event->json, "action"),
						json_text(event->json, "sqlstate")));
			break;
		case OP_OTHER:
			break;
	}
}

/* TargetMethods.flush callback. */
static void
flush(Target *self)
{
	batch_flush((PgTarget *) self);
}

/* TargetMethods.commit callback. */
static void
commit(Target *self, XLogRecPtr position, bool durably)
{
	PgTarget *target = (PgTarget *) self;

	Assert(!self->needs_repair);
	db_exec(target->db,
			"%s%sUPDATE filterdecode_copy.state SET position = '%s',"
			" source_time = coalesce(%s, source_time); COMMIT",
			db_in_transaction(target->db) ? "" : "BEGIN; ",
			durably ? "" : "SET LOCAL synchronous_commit = off; ",
			lsn_text(position),
			quote_literal(target->source_time[0] != '\0' ? target->source_time : NULL));
	self->is_eager = false;
	table_cache_tidy(target);
}

/* TargetMethods.lock_stale callback. */
static void
lock_stale(Target *self, Snapshot *snapshot)
{
	repair_lock_stale((PgTarget *) self, snapshot);
}

/* TargetMethods.repair callback. */
static void
repair(Target *self, Snapshot *snapshot)
{
	repair_stale((PgTarget *) self, snapshot);
}

/* TargetMethods.maintain callback. */
static void
maintain(Target *self, XLogRecPtr position)
{
	PgTarget *target = (PgTarget *) self;

	state_give_way(target);
	upkeep_poll(target, position);
}

static const TargetMethods methods = {apply, flush, commit, lock_stale, repair, maintain};

/* Connects, until the current pool ends. */
PgTarget *
pg_target_connect(Endpoint *endpoint, Source *source)
{
	static const char *const format_options[] = {"format",
												 "json",
												 "values",
												 "text",
												 "batch",
												 "on",
												 "include-schema",
												 "on",
												 "on-error",
												 "skip",
												 "messages",
												 "off"};
	PgTarget *target = pool_alloc(sizeof(PgTarget));

	target->base.methods = &methods;
	for (size_t i = 0; i < lengthof(format_options); i++)
		list_append(&target->base.format_options, format_options[i]);
	target->pool = current_pool;
	target->source = source;
	target->endpoint = endpoint;
	target->db = db_connect(endpoint);
	target->tables = table_cache_create();
	target->batch = batch_create();
	target->migration = migrate_create();
	target->upkeep = upkeep_create();

	db_exec(target->db,
			"SELECT set_config('synchronous_commit', 'local', false)"
			" WHERE current_setting('synchronous_commit') = 'off'");
	if (db_is_true(target->db, "SELECT has_parameter_privilege('session_replication_role', 'SET')"))
		db_exec(target->db, "SET session_replication_role = replica");
	target->is_replica =
		db_is_true(target->db, "SELECT current_setting('session_replication_role') = 'replica'");
	return target;
}

/*
 * Fails if the session cannot keep a trigger or a rule from firing: one of the table
 * with that OID or of its partitions, or for NULL one of any table of the copy.
 */
void
pg_target_refuse_active_logic(const PgTarget *target, const char *oid)
{
	const char *table;

	if (target->is_replica)
		return;
	table = db_first_value(db_exec(
		target->db,
		"SELECT relation FROM (%s) AS tables (relation)"
		" WHERE relation IN (SELECT tgrelid FROM pg_trigger WHERE tgenabled = 'O'"
		" UNION ALL SELECT ev_class FROM pg_rewrite WHERE ev_enabled = 'O') LIMIT 1",
		oid ? pool_printf("SELECT relid FROM pg_partition_tree(%s::oid) UNION SELECT %s::oid",
						  oid,
						  oid)
			: "SELECT relation FROM filterdecode_copy.tables"));
	if (table != NULL)
		fail(.message = pool_printf(
				 "triggers or foreign keys of the target's table %s would act on applied rows",
				 table),
			 .hint = pool_printf("Drop them, or run this on the target as a superuser:\n"
								 "GRANT SET ON PARAMETER session_replication_role TO %s;",
								 quote_name(PQuser(target->db->conn))));
}

/* Gets ready for events.  The state must have been read under its lock, and the rule be known. */
void
pg_target_prepare(PgTarget *target)
{
	pg_target_refuse_active_logic(target, NULL);
	target->has_upserts = feed_has_upserts(target->source);
	stale_load(target);
}

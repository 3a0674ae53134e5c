/*
 * status.c
 *		filterdecode status: how far a copy is behind, its rows, and its stale tables.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "commands/existing_copy.h"
#include "postgres/state.h"

/* Prints a line of the summary. */
void
status_print_field(const char *label, const char *value)
{
	printf("%-18s%s\n", pool_printf("%s:", label), value);
}

/* What the copy is doing. */
static const char *
activity(const PgTarget *target)
{
	if (target->state.phase == PHASE_ENDED)
		return "ended, but not yet dropped";
	if (!state_has_follower(target))
		return target->state.phase == PHASE_FOLLOW ? "stopped" : "stopped during the first load";
	if (target->state.phase != PHASE_FOLLOW)
		return "loading";
	return db_is_true(target->db,
					  "SELECT true FROM filterdecode_copy.stale WHERE state <> 'withheld'")
			   ? "repairing"
			   : "following";
}

/* The WAL that the source has written since a position, with a unit. */
static const char *
distance(const Source *source, const char *position)
{
	return db_value(source->db,
					"SELECT pg_size_pretty(greatest($1::pg_lsn - $2::pg_lsn, 0))",
					lsn_text(source_current_position(source)),
					position);
}

/* Prints the lines about the slot, and about the target's position if that is valid. */
void
status_print_slot(const Source *source, XLogRecPtr position)
{
	Slot slot = source_slot(source);
	const char *restart =
		db_value(source->db,
				 "SELECT restart_lsn FROM pg_replication_slots WHERE slot_name = $1",
				 source->slot);

	status_print_field("slot",
					   !slot.exists	  ? pool_printf("%s, which is missing", source->slot)
					   : slot.is_lost ? pool_printf("%s, which has lost its WAL", source->slot)
									  : source->slot);
	if (position != InvalidXLogRecPtr)
		status_print_field("lag", pool_printf("%s of WAL", distance(source, lsn_text(position))));
	if (restart != NULL)
		status_print_field("WAL kept", distance(source, restart));
}

/* Prints those, and the time of the last transaction. */
static void
print_lag(const PgTarget *target)
{
	const char *time =
		db_value(target->db,
				 "SELECT date_trunc('second', source_time) FROM filterdecode_copy.state");

	status_print_slot(target->source,
					  target->state.phase == PHASE_NEW ? InvalidXLogRecPtr : target->base.position);
	if (time != NULL)
		status_print_field("last transaction", time);
}

/*
 * Prints a line for each table.  Rows are counted by the target's statistics, which lag a
 * little.
 */
static void
print_tables(const PgTarget *target)
{
	PGresult *tables = db_query(
		target->db,
		"SELECT coalesce(schema_name || '.' || table_name, 'all tables') AS name, rows, note FROM"
		" (SELECT nspname::text AS schema_name, relname::text AS table_name,"
		"  pg_stat_get_live_tuples(c.oid) AS rows FROM filterdecode_copy.tables"
		"  JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace"
		"  WHERE relkind = 'r') t FULL JOIN"
		" (SELECT DISTINCT ON (1, 2) schema_name, table_name, format('%s since %s: %s',"
		"  CASE state WHEN 'withheld' THEN state ELSE 'stale' END, date_trunc('second', since), reason) AS note"
		"  FROM filterdecode_copy.stale ORDER BY 1, 2, since DESC) s USING (schema_name, table_name)"
		" ORDER BY note IS NULL, 1");

	printf("\n%12s  %s\n", "about rows", "table");
	for (int row = 0; row < PQntuples(tables); row++)
	{
		const char *rows = db_field(tables, row, "rows");
		const char *note = db_field(tables, row, "note");

		printf("%12s  %s%s\n",
			   rows ? rows : "",
			   db_field(tables, row, "name"),
			   note ? pool_printf(" (%s)", note) : "");
	}
}

/* A session of "filterdecode status".  It takes no lock, so a follower goes on. */
void
command_status(void *arg)
{
	Invocation *invocation = arg;
	PgTarget *target = copy_connect(invocation);

	state_read(target);
	copy_identify(invocation, target);
	status_print_field("state", activity(target));
	print_lag(target);
	print_tables(target);
}

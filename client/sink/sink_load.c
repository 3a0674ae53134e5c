/*
 * sink_load.c
 *		A sink's load: the rows of a new slot's snapshot, as one transaction.
 *
 * Events cannot be taken back.  So where readers may have had some, a load begins
 * with a truncate of each table.
 */
#include "postgres_fe.h"

#include "base/progress.h"
#include "base/quote.h"
#include "sink/sink.h"

/* Progress is reported after so many rows. */
#define PROGRESS_STEP 1024

typedef struct SinkLoad
{
	Sink *sink;
	Snapshot *snapshot;
	bool replaces;
	int64 rows;
} SinkLoad;

/* Hands on an event that the program has made. */
static void
put_text(Sink *sink, const char *text)
{
	Event event;

	event_skim(&event, text, strlen(text));
	sink_put(sink, &event);
}

/* A RowReceiver. */
static void
put_row(void *arg, const Event *event)
{
	SinkLoad *load = arg;

	sink_put(load->sink, event);
	if (++load->rows % PROGRESS_STEP == 0)
	{
		progress_add(PROGRESS_STEP);
		interrupt_check();
	}
}

/* A text as a JSON string. */
static const char *
json_string(const SinkLoad *load, const char *text)
{
	return db_value(load->snapshot->db, "SELECT to_json($1::text)", text);
}

/* The fields that name a table or a view in an event. */
static const char *
name_fields(const SinkLoad *load, const SourceTable *table)
{
	bool is_view = json_is_true(table->description, "is_view");

	return db_value(
		load->snapshot->db,
		"SELECT format('\"schema\":%s,\"table\":%s', to_json(nspname), to_json(relname))"
		" || CASE WHEN c.oid = $1 THEN '' ELSE ',\"view\":' || to_json($1::regclass::text) END"
		" FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
		" WHERE c.oid = coalesce(pg_partition_root($2::oid)::oid, $2::oid, $1::oid)",
		table->oid,
		is_view ? list_items(table->leaves)[0] : NULL);
}

/* Tells readers to empty their copy of a table. */
static void
put_truncate(const SinkLoad *load, const SourceTable *table)
{
	const char *names = name_fields(load, table);
	const char *ending = "\"resync\":true";

	if (sink_writes_debezium(load->sink))
		ending = db_value(
			load->snapshot->db,
			"SELECT format('\"value\":{\"before\":null,\"after\":null,\"source\":{\"connector\":"
			"\"postgresql\",\"name\":\"%s\",\"db\":%s,%s,\"snapshot\":\"true\",\"ts_ms\":%s,"
			"\"txId\":null,\"lsn\":null},\"op\":\"t\",\"ts_ms\":%4$s}', $1::text,"
			" to_json(current_database()), $2::text, floor(extract(epoch FROM now()) * 1000))",
			load->sink->state.slot,
			names);
	put_text(load->sink, pool_printf("{\"op\":\"truncate\",%s,%s}", names, ending));
}

/* Writes what comes before the rows, and returns the leaves that store those. */
static List
put_preamble(const SinkLoad *load)
{
	TextMap *seen = text_map_create();
	List leaves = {0};

	put_text(load->sink,
			 pool_printf("{\"op\":\"begin\",\"xid\":0,\"lsn\":\"%s\",\"time\":%s,\"load\":true}",
						 lsn_text(load->snapshot->position),
						 db_value(load->snapshot->db, "SELECT to_json(now())")));
	foreach (const SourceTable, table, load->snapshot->tables)
	{
		if (table->is_parent)
			continue;
		if (load->replaces)
			put_truncate(load, table);
		if (table->problem != NULL)
			put_text(load->sink,
					 pool_printf("{\"op\":\"stale\",%s,\"reason\":%s,\"cause\":\"rule\"}",
								 name_fields(load, table),
								 json_string(load, table->problem)));
		else
			foreach (const char, leaf, table->leaves)
				if (text_map_add(seen, leaf, strlen(leaf)))
					list_append(&leaves, leaf);
	}
	return leaves;
}

/* Writes the whole transaction, for snapshot_run(). */
static void
put_transaction(void *arg)
{
	SinkLoad *load = arg;
	Sink *sink = load->sink;
	List leaves;

	snapshot_lock(load->snapshot, load->snapshot->tables);
	sink->state.phase = SINK_LOAD;
	sink_store(sink);

	leaves = put_preamble(load);
	progress_begin("loading", snapshot_estimate_rows(load->snapshot, leaves));
	snapshot_read_lines(load->snapshot, leaves, put_row, load);
	progress_end();
	put_text(sink,
			 pool_printf("{\"op\":\"commit\",\"xid\":0,\"lsn\":\"%s\"}",
						 lsn_text(load->snapshot->position)));
}

/* Makes the slot anew, and loads all that comes before its stream. */
void
sink_load(Sink *sink, bool replaces)
{
	SinkLoad load = {.sink = sink, .replaces = replaces};

	/* A crash must not leave a new slot beside a state that would follow it. */
	if (sink->state.phase == SINK_FOLLOW)
	{
		sink->state.phase = SINK_LOAD;
		sink_store(sink);
	}
	source_drop_slot(sink->source);
	load.snapshot = snapshot_take_with_slot(sink->source);
	sink->is_loading = true;
	snapshot_run(load.snapshot, put_transaction, &load);
	sink->is_loading = false;
	snapshot_release(load.snapshot);

	sink->state.phase = SINK_FOLLOW;
	sink->state.position = load.snapshot->position;
	sink_store(sink);
}

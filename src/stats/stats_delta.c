/*
 * stats_delta.c
 *		Notes what the transaction being sent does to each table's statistics.
 */
#include "postgres.h"

#include "stats/stats_delta.h"

/* Finds or starts the statistics of a name. */
static TableStats *
table_named(StreamStats *stats, const char *schema, const char *table)
{
	StatsKey key = stats_key(schema, table);

	return slot_stats_enter(&stats->slot, &key);
}

/* Points a StatsRef at the statistics of a shape's table. */
void
stats_look_up(StreamStats *stats, StatsRef *ref, const Shape *shape)
{
	*ref = (StatsRef){table_named(stats, shape->schema, shape->table), stats->generation};
}

/* Adds a later delta to an earlier one, and empties it.  The first reason to be stale is kept. */
void
stats_merge_delta(StatsDelta *earlier, StatsDelta *later)
{
	if (later->resets || later->reloads)
		stats_clear_reason(&earlier->stale_reason);
	if (later->resets)
		*earlier = (StatsDelta){.resets = true};
	earlier->reloads |= later->reloads;
	stats_add_counts(&earlier->counts, &later->counts);
	if (earlier->stale_reason == NULL)
	{
		earlier->stale_reason = later->stale_reason;
		earlier->stale_since = later->stale_since;
	}
	else
		stats_clear_reason(&later->stale_reason);
	*later = (StatsDelta){0};
}

/* Notes a change that could not be delivered, which leaves the copy stale. */
void
stats_skipped(StreamStats *stats, const Shape *shape, const char *reason)
{
	StatsDelta *delta;

	if (stats == NULL)
		return;
	delta = stats_delta(stats, table_named(stats, shape->schema, shape->table));
	delta->counts.skipped++;
	if (delta->stale_reason == NULL)
		delta->stale_reason =
			MemoryContextStrdup(stats->context, psprintf("a change was skipped: %s", reason));
}

/* Notes that the consumer is told of a stale copy. */
void
stats_stale(StreamStats *stats, const Notice *notice)
{
	StatsDelta *delta;

	if (stats == NULL)
		return;
	delta = stats_delta(stats, table_named(stats, notice->schema, notice->table));
	if (delta->stale_reason == NULL)
		delta->stale_reason = MemoryContextStrdup(stats->context, notice->reason);
}

/* Notes that every copy of a shape's table is being emptied and filled again. */
void
stats_reloaded(StreamStats *stats, const Shape *shape)
{
	stats_merge_delta(stats_delta(stats, table_named(stats, shape->schema, shape->table)),
					  &(StatsDelta){.reloads = true});
}

/* Takes the statistics from a name, and returns the delta that adds them to another. */
static StatsDelta
take_statistics(StreamStats *stats, const char *schema, const char *name)
{
	TableStats *table = table_named(stats, schema, name);
	StatsDelta all = {.stale_since = table->stale_since, .counts = table->counts};

	if (table->stale_reason != NULL)
		all.stale_reason = MemoryContextStrdup(stats->context, table->stale_reason);
	stats_merge_delta(&all, stats_delta(stats, table));
	all.resets = all.reloads = false;
	table->pending.resets = true;
	return all;
}

/*
 * Follows the SchemaChanges of one comparison that drop or rename a copy.  All names are
 * given up before any is given, as they may be swapped.  A table's views share its
 * statistics, so the first rename takes them all, and dropping one view takes none.
 */
void
stats_schema_changes(StreamStats *stats, List *changes)
{
	StatsDelta *moved = palloc0(list_length(changes) * sizeof(StatsDelta));
	ListCell *cell;

	foreach (cell, changes)
	{
		const SchemaChange *change = lfirst(cell);

		if (change->old_table != NULL)
			moved[foreach_current_index(cell)] =
				take_statistics(stats, change->old_schema, change->old_table);
		else if (change->kind == SCHEMA_DROPPED && change->view_name == NULL)
			stats_merge_delta(stats_delta(stats, table_named(stats, change->schema, change->table)),
							  &(StatsDelta){.resets = true});
	}
	foreach (cell, changes)
	{
		const SchemaChange *change = lfirst(cell);

		if (change->old_table != NULL)
			stats_merge_delta(stats_delta(stats, table_named(stats, change->schema, change->table)),
							  &moved[foreach_current_index(cell)]);
	}
}

/*
 * sync_tables.c
 *		Checks that the target has the tables that the source describes.
 *
 * The stream should have seen to that.  This catches what it does not tell, such
 * as a generated column's expression, and what was done on the target.
 */
#include "postgres_fe.h"

#include "postgres/columns.h"
#include "postgres/generated.h"
#include "postgres/layout.h"
#include "postgres/stale.h"
#include "postgres/sync.h"

/* Why a table that the source describes needs a repair, or NULL. */
static const char *
find_fault(PgTarget *target, const SourceTable *wanted)
{
	const Table *table = table_find(target, wanted->name);
	const Stale *stale = stale_find(target, wanted->name);
	bool is_withheld = stale != NULL && stale->state == STALE_WITHHELD;

	if (wanted->is_ignored)
		return table != NULL ? "it belongs to an extension" : NULL;
	if (wanted->problem != NULL)
		return is_withheld ? NULL : wanted->problem;
	if (is_withheld)
		return "the rule fits it again";
	if (wanted->is_parent)
		return NULL;
	if (table == NULL || table->is_parent)
		return "the target lacks the table";
	if (columns_differ(table, json_member(wanted->description, "columns"), COLUMNS_BY_NAME))
		return "its columns differ from the source's";
	return NULL;
}

/* Deals with the target's tables that the source does not describe. */
static void
check_surplus(PgTarget *target, List tables)
{
	foreach (const QualifiedName, name, table_all_names(target))
	{
		const Table *table = describe_find(tables, *name) ? NULL : table_find(target, *name);

		if (table != NULL && table->is_parent)
			layout_drop(target, table);
		else if (table != NULL)
			stale_mark(target, *name, NULL, "it is no longer in the rule");
	}
	foreach (const Stale, stale, target->stale)
		if (stale->state == STALE_WITHHELD && describe_find(tables, stale->name) == NULL)
			stale_mark(target, stale->name, NULL, "it is no longer in the rule");
}

/* Checks the tables against these SourceTables.  Returns false if some need a repair first. */
bool
sync_tables(PgTarget *target, List tables)
{
	bool is_nested = db_in_transaction(target->db);

	table_cache_invalidate(target);
	pg_target_begin(target);
	foreach (const SourceTable, wanted, tables)
	{
		const char *fault = find_fault(target, wanted);

		if (fault != NULL)
			stale_mark(target, wanted->name, NULL, fault);
	}
	check_surplus(target, tables);
	if (!target->base.needs_repair)
	{
		layout_arrange(target, tables);
		foreach (const SourceTable, wanted, tables)
			if (describe_is_copied(wanted))
				(void) generated_drop_outdated(target, wanted);
	}

	/* Otherwise the session starts again, and the repair does all this with the rows. */
	if (!is_nested && !target->base.needs_repair)
		db_exec(target->db, "COMMIT");
	return !target->base.needs_repair;
}

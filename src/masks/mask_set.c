/*
 * mask_set.c
 *		A text of masks, parsed, with the names that they stick to.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/closest_match.h"
#include "base/problem.h"
#include "lookup/rel_lookup.h"
#include "masks/mask_calls.h"
#include "masks/mask_expr.h"
#include "masks/mask_functions.h"
#include "masks/mask_set.h"

/*
 * Parses a text of masks into the current memory context.  The set knows no
 * names yet: call mask_set_remember_all() or mask_set_import().
 */
MaskSet *
mask_set_create(const char *text, ParseEnv *env, bool check_privileges)
{
	MaskSet *set = palloc0(sizeof(MaskSet));

	set->text = pstrdup(text);
	set->env = env;
	set->lines = mask_parse(set->text, env);
	set->index = mask_index_create(set->lines, set->text);
	set->history = name_history_create();
	set->hiding_only = name_history_create();
	set->check_privileges = check_privileges;
	if (check_privileges)
		set->executable = keyed_functions_executable(GetUserId());
	return set;
}

/* For use inside ereport(); suggests a table that has nearly the line's name. */
static int
errhint_unknown_table(const MaskLine *line)
{
	ClosestMatch closest = {.given = line->table.name};
	ListCell *cell;

	foreach (cell, rel_list_tables())
	{
		const RelationName *table = lfirst(cell);

		if (pg_strcasecmp(table->name, line->table.name) == 0)
			return errhint("Perhaps you meant %s.", rel_quoted_name(table));
		closest_match_consider(&closest, table->name);
	}
	return closest_match_errhint(&closest, "Correct the line, or remove it.");
}

/* For use inside ereport(); suggests a column that has nearly the line's name. */
static int
errhint_unknown_column(const MaskLine *line, Oid relid)
{
	ClosestMatch closest = {.given = line->column.name};
	const char *name;

	for (AttrNumber attnum = 1; (name = get_attname(relid, attnum, true)) != NULL; attnum++)
	{
		if (pg_strcasecmp(name, line->column.name) == 0)
			return errhint("Perhaps you meant \"%s\". A name keeps its case only in double quotes.",
						   name);
		closest_match_consider(&closest, name);
	}
	return closest_match_errhint(&closest, "Correct the line, or remove it.");
}

/* Does the table that a line names outright exist, and the column if it does so too? */
static bool
has_valid_names(const MaskLine *line)
{
	const RelationName *table = rel_lookup_by_name(line->schema.name, line->table.name);

	return table != NULL && (table->publishable || table->unlogged) &&
		   (line->column.kind != GLOB_EXACT || get_attnum(table->relid, line->column.name) > 0);
}

/* Reports why that is not so. */
static void
report_invalid_names(const MaskLine *line, int elevel)
{
	const RelationName *table = rel_lookup_by_name(line->schema.name, line->table.name);

	if (table == NULL)
		ereport(elevel,
				errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table \"%s.%s\" does not exist", line->schema.name, line->table.name),
				errhint_unknown_table(line));
	else if (!table->publishable && !table->unlogged)
		ereport(elevel,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot mask relation \"%s\"", rel_label(table)),
				errhint(
					"Name an ordinary or partitioned table. Its masks also apply to its views."));
	else
		ereport(elevel,
				errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" does not exist in table \"%s\"",
					   line->column.name,
					   rel_label(table)),
				errhint_unknown_column(line, table->relid));
}

/*
 * Reports each table or column that is named outright and does not exist, since
 * a misspelt mask could leak.  A function that does not exist is always an error.
 */
void
mask_set_check_names(const MaskSet *set, int elevel)
{
	int ninvalid = 0;
	ListCell *cell;

	foreach (cell, set->lines)
	{
		const MaskLine *line = lfirst(cell);
		MaskLocator locator;

		CHECK_FOR_INTERRUPTS();
		mask_locate_begin(&locator, set->text, line->offset);
		if (mask_line_names_table(line) && !has_valid_names(line) && ++ninvalid <= MAX_WARNINGS)
			report_invalid_names(line, elevel);
		locator.offset = line->expression_offset;
		mask_expr_require_functions(line);
		mask_locate_end(&locator);
	}
	if (ninvalid > MAX_WARNINGS)
		ereport(elevel,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%d more masks name a table or column that does not exist",
					   ninvalid - MAX_WARNINGS),
				errhint("Correct those lines, or remove them."));
}

/*
 * Makes the masks that cover a table under the catalog snapshot stick to it.  Call
 * it whenever DDL touches a relation; anything but a user's table is ignored.
 */
void
mask_set_remember(MaskSet *set, Oid relid)
{
	const RelationName *table = rel_lookup(relid);

	if (table != NULL && (table->publishable || table->unlogged))
		(void) name_history_record(set->history, relid);
}

/* Records the names of every table. */
static void
record_all(NameHistory *history)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode names", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach (cell, rel_list_tables_with_unlogged())
	{
		CHECK_FOR_INTERRUPTS();
		(void) name_history_record(history, ((RelationName *) lfirst(cell))->relid);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}

/* Makes the masks stick to every table, and their calls to our functions. */
void
mask_set_remember_all(MaskSet *set)
{
	record_all(set->history);
	mask_calls_bind(set);
}

/* Likewise, but a line that shows a column will not follow these names back through the WAL. */
void
mask_set_hide_by_present_names(MaskSet *set)
{
	record_all(set->hiding_only);
}

/* What the set remembers, as a text that stays valid through pg_upgrade. */
char *
mask_set_export(MaskSet *set)
{
	return name_history_export(set->history);
}

/* Adds what mask_set_export() gave. */
void
mask_set_import(MaskSet *set, const char *exported)
{
	name_history_import(set->history, exported);
}

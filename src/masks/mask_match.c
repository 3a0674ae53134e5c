/*
 * mask_match.c
 *		Chooses the line that masks each column of a table.
 *
 * The most specific line on the table or an ancestor wins, except that a line on
 * a descendant cannot show what an ancestor hides.  The choice is then made again
 * for each name that the table and the column have had, and what hides sticks.
 *
 * Matching needs only names, and cannot fail.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "lookup/rel_lookup.h"
#include "masks/mask_match.h"

/* The column counts most, then the table, then the schema. */
static int
specificity(const MaskLine *line)
{
	return (int) ((line->column.kind * NUM_GLOB_KINDS + line->table.kind) * NUM_GLOB_KINDS +
				  line->schema.kind);
}

/* For each table of a path from the top down, a list of the MaskGroups that match it. */
static List *
groups_by_level(const MaskSet *set, List *path)
{
	List *levels = NIL;

	for (int level = path_length(path) - 1; level >= 0; level--)
		levels = lappend(levels,
						 mask_index_groups(set->index,
										   path_schema(path, level),
										   path_table(path, level)));
	return levels;
}

/* Revises a match for a line that covers its column, or for NULL. */
static void
consider(ColumnMatch *best, const MaskLine *line)
{
	if (line == NULL)
		return;
	if (best->line == NULL || specificity(line) > specificity(best->line))
		*best = (ColumnMatch){line};
	else if (specificity(line) == specificity(best->line) && !equal(line->raw, best->line->raw))
		best->tie = line;
}

/* The most specific line of some MaskGroups that matches a column's name. */
static ColumnMatch
most_specific(List *groups, const char *column)
{
	ColumnMatch best = {0};
	ListCell *group;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach (group, groups)
	{
		consider(&best, mask_group_exact_line(lfirst(group), column));
		foreach (cell, ((MaskGroup *) lfirst(group))->wildcards)
			if (name_glob_matches(&((MaskLine *) lfirst(cell))->column, column))
				consider(&best, lfirst(cell));
	}
	return best;
}

/* Does it hide the column?  Of two lines that differ, one does. */
static bool
hides(ColumnMatch match)
{
	return match.line != NULL && (match.line->hides || match.tie != NULL);
}

/* The line for a column's name, among those that groups_by_level() found. */
static ColumnMatch
match_name(List *levels, const char *column)
{
	ColumnMatch best = {0};
	ListCell *cell;

	foreach (cell, levels)
	{
		ColumnMatch own = most_specific(lfirst(cell), column);

		if (best.line == NULL ||
			(own.line != NULL && specificity(own.line) >= specificity(best.line) &&
			 (hides(own) || !hides(best))))
			best = own;
	}
	return best;
}

/* Adds the match of another name.  Neither of two masks need hide all that the other does. */
static void
stick(ColumnMatch *match, ColumnMatch other)
{
	bool is_hidden = match->line != NULL && match->line->hides;

	if (other.line == NULL || !hides(other) || match->contested || match->tie != NULL)
		return;
	if (other.tie != NULL || (is_hidden && !equal(match->line->raw, other.line->raw)))
		*match = (ColumnMatch){.contested = true};
	else if (!is_hidden)
		*match = other;
}

/*
 * Does a line that shows a column follow it from another name?  Only if it has
 * that name outright, and nothing else has taken it.
 */
static bool
follows_rename(const MaskLine *line, Relation table, bool table_differs, bool column_differs)
{
	if (!mask_line_names_table(line))
		return false;
	if (table_differs && rel_lookup_by_name(line->schema.name, line->table.name) != NULL)
		return false;
	return !column_differs ||
		   (line->column.kind == GLOB_EXACT &&
			get_attnum(RelationGetRelid(table), line->column.name) == InvalidAttrNumber);
}

/* Revises a column's match for each of its names under one of the table's paths. */
static void
match_other_names(ColumnMatch *match, Relation table, const char *name, const ColumnName *known,
				  List *levels, bool table_differs)
{
	for (; known != NULL; known = known->next)
	{
		bool column_differs = strcmp(known->name, name) != 0;
		ColumnMatch other;

		if (!table_differs && !column_differs)
			continue;
		other = match_name(levels, known->name);
		stick(match, other);
		if (match->line == NULL && !match->contested && other.line != NULL &&
			follows_rename(other.line, table, table_differs, column_differs))
			*match = other;
	}
}

/*
 * Has the table a column that has or had this name?  One beyond its last counts,
 * since then the WAL is being read from before the column was added.
 */
static bool
has_column(const MaskSet *set, Oid relid, const char *name)
{
	const TableHistory *history = name_history_find(set->history, relid);
	Relation table;
	bool found = false;

	if (get_attnum(relid, name) > 0)
		return true;
	table = rel_open_unlocked(relid);
	for (int i = 0; history != NULL && i < history->ncolumns && !found; i++)
		found = name_history_has_column_name(history, i + 1, name) &&
				(i >= RelationGetNumberOfAttributes(table) ||
				 !TupleDescAttr(RelationGetDescr(table), i)->attisdropped);
	RelationClose(table);
	return found;
}

/* A line without wildcards whose column is gone, or NULL. */
static const MaskLine *
find_orphan(const MaskSet *set, Oid relid, List *levels)
{
	List *members = lcons_oid(relid, rel_ancestors(relid));
	ListCell *entry;
	ListCell *cell;

	Assert(list_length(members) == list_length(levels));
	for (int level = 0; level < list_length(levels); level++)
		foreach (entry, (List *) list_nth(levels, level))
		{
			const MaskGroup *group = lfirst(entry);
			Oid member = list_nth_oid(members, list_length(members) - 1 - level);

			foreach (cell, mask_line_names_table(group->first) ? group->exact : NIL)
				if (!has_column(set, member, ((MaskLine *) lfirst(cell))->column.name))
					return lfirst(cell);
		}
	return NULL;
}

/* Lets the masks stick that the columns have under the names of a history. */
static void
hide_by_names(TableMatch *match, const MaskSet *set, const TableHistory *history)
{
	ListCell *path;

	foreach (path, history ? history->paths : NIL)
	{
		List *levels = groups_by_level(set, lfirst(path));

		for (int i = 0; i < Min(match->ncolumns, history->ncolumns); i++)
			for (const ColumnName *known = history->columns[i]; known; known = known->next)
				stick(&match->columns[i], match_name(levels, known->name));
	}
}

/* Matches a table under the catalog snapshot, and remembers its names. */
TableMatch *
mask_match_table(MaskSet *set, Relation table)
{
	const TableHistory *history = name_history_record(set->history, RelationGetRelid(table));
	TupleDesc desc = RelationGetDescr(table);
	TableMatch *match = palloc0(sizeof(TableMatch));
	List *levels = groups_by_level(set, history->current_path);
	const MaskLine *fallback = match_name(levels, "").line;
	ListCell *path;

	match->ncolumns = desc->natts;
	match->columns = palloc0(desc->natts * sizeof(ColumnMatch));
	match->orphan = find_orphan(set, RelationGetRelid(table), levels);
	if (fallback != NULL && !fallback->hides && fallback->table.kind == GLOB_ANY)
		match->open_line = fallback;

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			match->columns[i] = match_name(levels, NameStr(TupleDescAttr(desc, i)->attname));

	foreach (path, history->paths)
	{
		bool table_differs = lfirst(path) != history->current_path;
		List *path_levels = table_differs ? groups_by_level(set, lfirst(path)) : levels;

		for (int i = 0; i < desc->natts; i++)
			if (!TupleDescAttr(desc, i)->attisdropped)
				match_other_names(&match->columns[i],
								  table,
								  NameStr(TupleDescAttr(desc, i)->attname),
								  history->columns[i],
								  path_levels,
								  table_differs);
	}
	hide_by_names(match, set, name_history_find(set->hiding_only, RelationGetRelid(table)));
	return match;
}

/* The columns of a table that have a mask only because of another name, or NULL. */
Bitmapset *
mask_match_stuck_columns(MaskSet *set, Oid relid)
{
	const TableHistory *history = name_history_record(set->history, relid);
	Bitmapset *stuck = NULL;
	const TableMatch *match;
	Relation table;
	List *levels;

	if (!name_history_has_other_names(history) && !name_history_find(set->hiding_only, relid))
		return NULL;
	table = rel_open_unlocked(relid);
	match = mask_match_table(set, table);
	levels = groups_by_level(set, history->current_path);
	for (int i = 0; i < match->ncolumns; i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);
		ColumnMatch found = match->columns[i];

		if (!column->attisdropped && (hides(found) || found.contested) &&
			found.line != match_name(levels, NameStr(column->attname)).line)
			stuck = bms_add_member(stuck, i + 1);
	}
	RelationClose(table);
	return stuck;
}

/* Would a mask hide a column if it and its table had never had other names? */
bool
mask_match_hides_by_name(MaskSet *set, Oid relid, AttrNumber attnum)
{
	List *levels = groups_by_level(set, name_history_record(set->history, relid)->current_path);

	return hides(match_name(levels, get_attname(relid, attnum, false)));
}

/* Identifies a line, which may be NULL. */
static int
line_identity(const MaskLine *line)
{
	return line != NULL ? line->offset : -1;
}

/* Describes a match as text, which is the same for tables that are masked alike. */
void
mask_match_append_key(StringInfo key, const TableMatch *match)
{
	appendStringInfo(key, "/%d", line_identity(match->orphan));
	for (int i = 0; i < match->ncolumns; i++)
		appendStringInfo(key,
						 ",%d %d",
						 line_identity(match->columns[i].line),
						 line_identity(match->columns[i].tie));
}

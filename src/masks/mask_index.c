/*
 * mask_index.c
 *		Finds the lines that can cover a column, without looking at the others.
 *
 * Exact names are looked up, so only patterns cost time for each table or column.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/hash_table.h"
#include "masks/mask_index.h"

/* A name that has a wildcard is empty here. */
typedef struct TableKey
{
	NameData schema;
	NameData table;
} TableKey;

typedef struct TableEntry
{
	TableKey key;
	List *groups; /* of MaskGroup */
} TableEntry;

struct MaskIndex
{
	HTAB *tables; /* of TableEntry */
};

/* Orders lines by the tables that they cover. */
static int
compare_tables(const MaskLine *a, const MaskLine *b)
{
	int order = name_glob_compare(&a->table, &b->table);

	return order != 0 ? order : name_glob_compare(&a->schema, &b->schema);
}

/* Orders lines by all that they cover. */
static int
compare_targets(const MaskLine *a, const MaskLine *b)
{
	int order = compare_tables(a, b);

	return order != 0 ? order : name_glob_compare(&a->column, &b->column);
}

/* The same, and then as they were written, for list_sort(). */
static int
compare_lines(const ListCell *left, const ListCell *right)
{
	const MaskLine *a = lfirst(left);
	const MaskLine *b = lfirst(right);
	int order = compare_targets(a, b);

	return order != 0 ? order : a->offset - b->offset;
}

/* Finds or enters the groups that have these exact names, of which either may be NULL. */
static TableEntry *
search_tables(const MaskIndex *index, const char *schema, const char *table, HASHACTION action,
			  bool *found)
{
	TableKey key;

	namestrcpy(&key.schema, schema ? schema : "");
	namestrcpy(&key.table, table ? table : "");
	return hash_search(index->tables, &key, action, found);
}

/* Adds an empty group for the tables of a line. */
static MaskGroup *
add_group(MaskIndex *index, const MaskLine *line)
{
	MaskGroup *group = palloc(sizeof(MaskGroup));
	bool found;
	TableEntry *entry =
		search_tables(index, line->schema.name, line->table.name, HASH_ENTER, &found);

	*group = (MaskGroup){line};
	entry->groups = lappend(found ? entry->groups : NIL, group);
	return group;
}

/* Refuses a line that has an earlier one's names and differs, even if no column has them yet. */
static void
require_repetition(const MaskLine *earlier, const MaskLine *line, const char *text)
{
	MaskLocator locator;

	if (equal(earlier->raw, line->raw))
		return;
	mask_locate_begin(&locator, text, line->offset);
	mask_refuse_tie(earlier, line);
}

/* Indexes the MaskLines of a text, in the current memory context. */
MaskIndex *
mask_index_create(List *lines, const char *text)
{
	MaskIndex *index = palloc(sizeof(MaskIndex));
	List *sorted = list_copy(lines);
	const MaskLine *previous = NULL;
	MaskGroup *group = NULL;
	ListCell *cell;

	index->tables = hash_table_create("filterdecode masks", TableKey, TableEntry);
	list_sort(sorted, compare_lines);
	foreach (cell, sorted)
	{
		MaskLine *line = lfirst(cell);

		if (group == NULL || compare_tables(previous, line) != 0)
			group = add_group(index, line);
		if (previous != NULL && compare_targets(previous, line) == 0)
			require_repetition(previous, line, text);
		else if (line->column.kind == GLOB_EXACT)
			group->exact = lappend(group->exact, line);
		else
			group->wildcards = lappend(group->wildcards, line);
		previous = line;
	}
	list_free(sorted);
	return index;
}

/* The MaskGroups whose names match a table. */
List *
mask_index_groups(const MaskIndex *index, const char *schema, const char *table)
{
	const TableEntry *entries[] = {
		search_tables(index, schema, table, HASH_FIND, NULL),
		search_tables(index, NULL, table, HASH_FIND, NULL),
		search_tables(index, schema, NULL, HASH_FIND, NULL),
		search_tables(index, NULL, NULL, HASH_FIND, NULL),
	};
	List *groups = NIL;
	ListCell *cell;

	for (size_t i = 0; i < lengthof(entries); i++)
		foreach (cell, entries[i] ? entries[i]->groups : NIL)
		{
			MaskGroup *group = lfirst(cell);

			if (name_glob_matches(&group->first->table, table) &&
				name_glob_matches(&group->first->schema, schema))
				groups = lappend(groups, group);
		}
	return groups;
}

/* Compares a column's name with that of the line in a ListCell, for bsearch(). */
static int
compare_column(const void *name, const void *cell)
{
	return strcmp(name, ((const MaskLine *) lfirst((const ListCell *) cell))->column.name);
}

/* The line that names a column outright, or NULL. */
const MaskLine *
mask_group_exact_line(const MaskGroup *group, const char *column)
{
	const ListCell *cell;

	if (group->exact == NIL)
		return NULL;
	cell = bsearch(column,
				   list_head(group->exact),
				   list_length(group->exact),
				   sizeof(ListCell),
				   compare_column);
	return cell ? lfirst(cell) : NULL;
}

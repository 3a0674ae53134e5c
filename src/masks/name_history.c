/*
 * name_history.c
 *		The names that tables and columns have been seen with.
 *
 * A mask sticks to whatever once had its name.  Remembering names, and not the
 * lines that they matched, also covers a column that a table gains after it was
 * renamed.  A partition or child takes on the history of its parents.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/hash_table.h"
#include "base/record_text.h"
#include "base/side_effect.h"
#include "masks/name_history.h"

struct NameHistory
{
	MemoryContext context;
	HTAB *tables; /* of TableHistory */
	List *renamed; /* those that have more than one path */
};

/* It lasts as long as the current memory context. */
NameHistory *
name_history_create(void)
{
	NameHistory *history = palloc0(sizeof(NameHistory));

	history->context = CurrentMemoryContext;
	history->tables = hash_table_create("filterdecode name history", Oid, TableHistory);
	return history;
}

/* Returns NULL if the table has not been seen. */
const TableHistory *
name_history_find(NameHistory *history, Oid relid)
{
	return hash_search(history->tables, &relid, HASH_FIND, NULL);
}

/* Finds or adds a table, with room for so many columns. */
static TableHistory *
enter_table(NameHistory *history, Oid relid, int ncolumns)
{
	TableHistory *table = hash_search(history->tables, &relid, HASH_FIND, NULL);
	ColumnName **columns;

	if (table == NULL || ncolumns > table->ncolumns)
		side_effect_check();
	if (table == NULL)
	{
		table = hash_search(history->tables, &relid, HASH_ENTER, NULL);
		*table = (TableHistory){relid};
	}
	if (ncolumns <= table->ncolumns)
		return table;

	columns = MemoryContextAllocZero(history->context, ncolumns * sizeof(ColumnName *));
	for (int i = 0; i < table->ncolumns; i++)
		columns[i] = table->columns[i];
	if (table->columns != NULL)
		pfree(table->columns);
	table->columns = columns;
	table->ncolumns = ncolumns;
	return table;
}

/* Adds a path unless the table has it, and returns the table's copy. */
static List *
add_path(NameHistory *history, TableHistory *table, List *path)
{
	MemoryContext previous;
	ListCell *cell;

	foreach (cell, table->paths)
		if (equal(lfirst(cell), path))
			return lfirst(cell);
	side_effect_check();
	previous = MemoryContextSwitchTo(history->context);
	table->paths = lappend(table->paths, copyObject(path));
	if (list_length(table->paths) == 2)
		history->renamed = lappend(history->renamed, table);
	MemoryContextSwitchTo(previous);
	return llast(table->paths);
}

/* Has the column been seen with this name? */
bool
name_history_has_column_name(const TableHistory *table, int attnum, const char *name)
{
	Assert(attnum >= 1 && attnum <= table->ncolumns);
	for (const ColumnName *known = table->columns[attnum - 1]; known; known = known->next)
		if (strcmp(known->name, name) == 0)
			return true;
	return false;
}

/* Has the table, or any of its columns, been seen with more than one name? */
bool
name_history_has_other_names(const TableHistory *table)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i] != NULL && table->columns[i]->next != NULL)
			return true;
	return list_length(table->paths) > 1;
}

/* Has a table, or any of its ancestors, been seen with a relation's name? */
static bool
has_had_name(const TableHistory *table, const RelationName *name)
{
	ListCell *cell;

	foreach (cell, table->paths)
		for (int level = 0; level < path_length(lfirst(cell)); level++)
			if (strcmp(path_table(lfirst(cell), level), name->name) == 0 &&
				strcmp(path_schema(lfirst(cell), level), name->schema) == 0)
				return true;
	return false;
}

/* OIDs of the tables that have been seen with that name, which may be NULL, and with another. */
List *
name_history_renamed_tables(const NameHistory *history, const RelationName *name)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, name ? history->renamed : NIL)
		if (has_had_name(lfirst(cell), name))
			relids = lappend_oid(relids, ((TableHistory *) lfirst(cell))->relid);
	return relids;
}

/* Adds a name unless the column has it. */
static void
add_column_name(NameHistory *history, TableHistory *table, int attnum, const char *name)
{
	size_t size = strlen(name) + 1;
	ColumnName *added;

	if (name_history_has_column_name(table, attnum, name))
		return;
	side_effect_check();
	added = MemoryContextAlloc(history->context, offsetof(ColumnName, name) + size);
	memcpy(added->name, name, size);
	added->next = table->columns[attnum - 1];
	table->columns[attnum - 1] = added;
}

/* The path of a list of tables. */
static List *
path_of(List *relids)
{
	List *path = NIL;
	ListCell *cell;

	foreach (cell, relids)
	{
		const RelationName *table = rel_require(lfirst_oid(cell));

		path = lappend(path, makeString(unconstify(char *, table->schema)));
		path = lappend(path, makeString(unconstify(char *, table->name)));
	}
	return path;
}

/* Gives a table the other names of a parent, and its columns those of the parent's. */
static void
inherit_names(NameHistory *history, TableHistory *table, const TableHistory *parent)
{
	List *own_name = list_truncate(list_copy(table->current_path), 2);
	ListCell *cell;

	foreach (cell, parent->paths)
		if (lfirst(cell) != parent->current_path)
			(void) add_path(history, table, list_concat_copy(own_name, lfirst(cell)));

	for (int i = 0; i < parent->ncolumns; i++)
	{
		const ColumnName *known = parent->columns[i];
		const char *name =
			known && known->next ? get_attname(parent->relid, (AttrNumber) (i + 1), true) : NULL;
		AttrNumber attnum = name ? get_attnum(table->relid, name) : InvalidAttrNumber;

		for (; attnum > 0 && known != NULL; known = known->next)
			add_column_name(history, table, attnum, known->name);
	}
}

/* Records the names of one table, whose parents have been recorded. */
static TableHistory *
record_table(NameHistory *history, Oid relid)
{
	Relation relation = rel_open_unlocked(relid);
	TupleDesc desc = RelationGetDescr(relation);
	TableHistory *table = enter_table(history, relid, desc->natts);
	List *ancestors = rel_ancestors(relid);
	ListCell *cell;

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			add_column_name(history, table, i + 1, NameStr(TupleDescAttr(desc, i)->attname));
	RelationClose(relation);

	table->current_path =
		add_path(history, table, path_of(list_concat(list_make1_oid(relid), ancestors)));
	foreach (cell, ancestors)
	{
		const TableHistory *parent = name_history_find(history, lfirst_oid(cell));

		if (parent != NULL && list_member_oid(rel_parents(relid, NULL), parent->relid))
			inherit_names(history, table, parent);
	}
	return table;
}

/* Records the names that a table and its ancestors have under the catalog snapshot. */
const TableHistory *
name_history_record(NameHistory *history, Oid relid)
{
	List *ancestors = rel_ancestors(relid);

	for (int i = list_length(ancestors) - 1; i >= 0; i--)
		(void) record_table(history, list_nth_oid(ancestors, i));
	return record_table(history, relid);
}

/* Appends a table's records to an export. */
static void
export_table(StringInfo out, const TableHistory *table)
{
	ListCell *path;
	ListCell *name;

	foreach (path, table->paths)
	{
		record_put_number(out, table->relid);
		record_put_number(out, 0);
		record_put_number(out, list_length(lfirst(path)));
		foreach (name, (List *) lfirst(path))
			record_put_name(out, strVal(lfirst(name)));
	}
	for (int i = 0; i < table->ncolumns; i++)
		for (const ColumnName *known = table->columns[i]; known; known = known->next)
		{
			record_put_number(out, table->relid);
			record_put_number(out, i + 1);
			record_put_number(out, 1);
			record_put_name(out, known->name);
		}
}

/*
 * Returns the history as a text.  Each record in it has a table's OID, an attnum
 * or 0 for a path, a count, and so many names.  pg_upgrade keeps those numbers.
 */
char *
name_history_export(NameHistory *history)
{
	HASH_SEQ_STATUS scan;
	const TableHistory *table;
	StringInfoData out;

	initStringInfo(&out);
	hash_seq_init(&scan, history->tables);
	while ((table = hash_seq_search(&scan)) != NULL)
		export_table(&out, table);
	return out.data;
}

/* Likewise for one table, which must have been recorded. */
char *
name_history_export_table(NameHistory *history, Oid relid)
{
	StringInfoData out;

	initStringInfo(&out);
	export_table(&out, name_history_find(history, relid));
	return out.data;
}

/* Adds what name_history_export() wrote. */
void
name_history_import(NameHistory *history, const char *text)
{
	RecordReader reader = record_reader(text);

	while (record_has_more(&reader))
	{
		Oid relid = record_get_number(&reader, PG_UINT32_MAX);
		int attnum = (int) record_get_number(&reader, MaxHeapAttributeNumber);
		int count = (int) record_get_number(&reader, PG_INT32_MAX);
		TableHistory *table = enter_table(history, relid, attnum);
		List *names = NIL;

		if (count == 0 || (attnum == 0 ? count % 2 != 0 : count != 1))
			record_report_malformed();
		for (; count > 0; count--)
			names = lappend(names, makeString(record_get_name(&reader)));
		if (attnum == 0)
			(void) add_path(history, table, names);
		else
			add_column_name(history, table, attnum, strVal(linitial(names)));
	}
}

/*
 * name_history.h
 *		The names that tables and columns have been seen with.
 */
#ifndef FILTERDECODE_NAME_HISTORY_H
#define FILTERDECODE_NAME_HISTORY_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

#include "lookup/rel_lookup.h"

typedef struct NameHistory NameHistory;

/* One of a column's names. */
typedef struct ColumnName
{
	struct ColumnName *next;
	char name[FLEXIBLE_ARRAY_MEMBER];
} ColumnName;

/*
 * A "path" is a list of String nodes: the schema and the name of a table, and
 * then those of each of its ancestors upwards.
 */
typedef struct TableHistory
{
	Oid relid;
	List *paths;
	List *current_path; /* the one of them that was seen last */
	int ncolumns;
	ColumnName **columns; /* by attnum - 1 */
} TableHistory;

#define path_length(path) (list_length(path) / 2)
#define path_schema(path, level) strVal(list_nth(path, 2 * (level)))
#define path_table(path, level) strVal(list_nth(path, 2 * (level) + 1))

extern NameHistory *name_history_create(void);
extern const TableHistory *name_history_record(NameHistory *history, Oid relid);
extern const TableHistory *name_history_find(NameHistory *history, Oid relid);
extern bool name_history_has_column_name(const TableHistory *table, int attnum, const char *name);
extern bool name_history_has_other_names(const TableHistory *table);
extern List *name_history_renamed_tables(const NameHistory *history, const RelationName *name);
extern char *name_history_export(NameHistory *history);
extern char *name_history_export_table(NameHistory *history, Oid relid);
extern void name_history_import(NameHistory *history, const char *text);

#endif

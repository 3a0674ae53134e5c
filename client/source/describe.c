/*
 * describe.c
 *		The tables of the rule's result.
 */
#include "postgres_fe.h"

#include "base/queries.h"
#include "base/quote.h"
#include "source/describe.h"

/* Reads a row of describe.sql.  "parents" has the partitioned tables before it. */
static SourceTable *
read_table(const PGresult *result, int row, List parents)
{
	SourceTable *table = pool_alloc(sizeof(SourceTable));

	table->oid = db_field(result, row, "oid");
	table->description_text = db_field(result, row, "description");
	table->description = json_parse_copy(table->description_text);
	table->name = name_of_copy(table->description);
	table->is_parent = json_member(table->description, "partition_by") != NULL;
	table->leaves = json_texts(json_member(table->description, "leaves"));
	table->lock = db_field(result, row, "lock");
	table->problem = db_field(result, row, "problem");
	table->is_ignored = db_field_is_true(result, row, "is_ignored");
	foreach (const SourceTable, parent, parents)
		if (text_equal(parent->oid, db_field(result, row, "parent")))
			table->parent = parent;
	return table;
}

/* Asks the source, on that connection, for its SourceTables.  Parents come first. */
List
describe_tables(const Source *source, Db *db)
{
	PGresult *result = db_query(db, describe_sql, array_text(source->options));
	List tables = {0};
	List parents = {0};

	for (int row = 0; row < PQntuples(result); row++)
	{
		SourceTable *table = read_table(result, row, parents);

		if (describe_is_copied(table) && !source->may_omit_actions &&
			!db_field_is_true(result, row, "all_actions"))
			fail(.message = pool_printf("the rule leaves out some changes of table \"%s\"",
										name_label(table->name)),
				 .detail =
					 "A copy can equal the rule's result only if it gets every insert, update, delete and truncate.",
				 .hint = "Leave out option \"actions\", and a publication's \"publish\".");
		list_append(&tables, table);
		if (table->is_parent)
			list_append(&parents, table);
	}
	return tables;
}

/* The table of that name, or NULL. */
const SourceTable *
describe_find(List tables, QualifiedName name)
{
	foreach (const SourceTable, table, tables)
		if (name_equal(table->name, name))
			return table;
	return NULL;
}

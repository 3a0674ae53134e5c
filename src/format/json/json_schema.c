/*
 * json_schema.c
 *		The JSON events that describe tables and types.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "base/fixed_gucs.h"
#include "format/encode/json_string.h"
#include "format/json/json_fields.h"
#include "format/json/json_schema.h"
#include "lookup/type_lookup.h"

/* Appends a comma and {"first":"value", which the caller closes. */
static void
open_item(StringInfo out, const char *first, const char *value)
{
	writer_append_literal(out, ",{");
	json_write_cstring(out, first);
	writer_append_char(out, ':');
	json_write_cstring(out, value);
}

/* Appends a field that is an object of a schema and a name. */
static void
write_qualified_name(StringInfo out, const char *field, const char *schema, const char *label,
					 const char *name)
{
	json_write_label(out, field);
	writer_append_literal(out, "{\"schema\":");
	json_write_cstring(out, schema);
	json_write_field(out, label, name);
	writer_append_char(out, '}');
}

/* Begins a list, and returns the argument for writer_enclose_list(). */
static int
open_list(StringInfo out, const char *field)
{
	json_write_label(out, field);
	return out->len;
}

/* Opens a column's object.  Its type's name depends on search_path, which must be fixed. */
static void
open_column(StringInfo out, const char *name, Oid type, int32 typmod)
{
	open_item(out, "name", name);
	json_write_field(out, "type", type_lookup_sql_name(type, typmod));
}

/* Appends the name of one of a key's columns, and with the first the field's label. */
static void
write_key_column(StringInfo out, const char *name, int position, int count)
{
	if (position == 0)
		json_write_label(out, "key");
	writer_append_char(out, position == 0 ? '[' : ',');
	json_write_cstring(out, name);
	if (position == count - 1)
		writer_append_char(out, ']');
}

/* Writes a relation event. */
void
json_write_relation(StringInfo out, const Shape *shape)
{
	int settings_level = fixed_gucs_push();
	int start;

	json_write_opening(out, "relation", shape->schema, shape->table, shape->view_name);
	start = open_list(out, "columns");
	for (int i = 0; i < shape->ncolumns; i++)
	{
		open_column(out, shape->columns[i].name, shape->columns[i].type, shape->columns[i].typmod);
		writer_append_char(out, '}');
	}
	writer_enclose_list(out, start, '[', ']');
	for (int i = 0; i < shape->nkey; i++)
		write_key_column(out, shape->columns[shape->key[i]].name, i, shape->nkey);
	fixed_gucs_pop(settings_level);
}

/* Appends a schema event's "columns".  Returns false if it had to leave out a "fill". */
static bool
write_schema_columns(Formatter *self, const SchemaChange *change)
{
	StringInfo out = &self->writer->buffer;
	int settings_level = fixed_gucs_push_qualifying();
	int start = open_list(out, "columns");
	bool complete = true;

	for (int i = 0; i < change->ncolumns; i++)
	{
		const SchemaColumn *column = &change->columns[i];

		open_column(out, column->name, column->type, column->typmod);
		if (column->was != NULL)
			json_write_field(out, "was", column->was);
		else if (column->fill.state == CELL_VALUE)
			complete &= json_try_value_field(self, "fill", column->type, column->fill.value);
		writer_append_char(out, '}');
	}
	writer_enclose_list(out, start, '[', ']');
	fixed_gucs_pop(settings_level);
	return complete;
}

/* Appends the fields of a partition or a partitioned table. */
static void
write_partitioning(StringInfo out, const Partitioning *partitioning)
{
	if (partitioning->parent_table != NULL)
	{
		write_qualified_name(out,
							 "partition_of",
							 partitioning->parent_schema,
							 "table",
							 partitioning->parent_table);
		json_write_field(out, "bound", partitioning->bound);
	}
	if (partitioning->key != NULL)
		json_write_field(out, "partition_by", partitioning->key);
}

/* Writes a schema event.  Returns false if it had to leave out a column's "fill". */
bool
json_write_schema_change(Formatter *self, const SchemaChange *change)
{
	StringInfo out = &self->writer->buffer;
	bool complete;

	json_write_opening(out, "schema", change->schema, change->table, change->view_name);
	if (change->kind == SCHEMA_DROPPED)
	{
		writer_append_literal(out, ",\"dropped\":true");
		return true;
	}
	if (change->kind == SCHEMA_CREATED)
		writer_append_literal(out, ",\"created\":true");
	if (change->old_table != NULL)
		write_qualified_name(out, "was", change->old_schema, "table", change->old_table);
	complete = write_schema_columns(self, change);
	for (int i = 0; i < change->nkey; i++)
		write_key_column(out, change->columns[change->key[i]].name, i, change->nkey);
	write_partitioning(out, &change->partitioning);
	return complete;
}

/* Appends an enum's "labels" or a composite type's "attributes". */
static void
write_members(StringInfo out, const TypeDescription *type)
{
	int start = open_list(out, type->kind == TYPTYPE_ENUM ? "labels" : "attributes");
	ListCell *cell;

	foreach (cell, type->members)
	{
		const TypeMember *member = lfirst(cell);

		if (type->kind == TYPTYPE_ENUM)
		{
			writer_append_char(out, ',');
			json_write_cstring(out, member->name);
			continue;
		}
		open_item(out, "name", member->name);
		json_write_field(out, "type", member->type);
		writer_append_char(out, '}');
	}
	writer_enclose_list(out, start, '[', ']');
}

/* Appends "renamed", if any labels or attributes were. */
static void
write_renamed_members(StringInfo out, const TypeDescription *type, const TypeDescription *old)
{
	int start = -1;
	ListCell *cell;

	foreach (cell, type->members)
	{
		const TypeMember *member = lfirst(cell);
		const TypeMember *was = type_member_by_id(old, member->id);

		if (was == NULL || strcmp(was->name, member->name) == 0)
			continue;
		if (start < 0)
			start = open_list(out, "renamed");
		open_item(out, "from", was->name);
		json_write_field(out, "to", member->name);
		writer_append_char(out, '}');
	}
	if (start >= 0)
		writer_enclose_list(out, start, '[', ']');
}

/* Writes a type event.  "old" is the type before the DDL in hand, if that changed it. */
void
json_write_type(StringInfo out, const TypeDescription *type, const TypeDescription *old)
{
	writer_append_literal(out, "{\"op\":\"type\"");
	json_write_field(out, "schema", type->schema);
	json_write_field(out, "name", type->name);
	if (old != NULL &&
		(strcmp(old->schema, type->schema) != 0 || strcmp(old->name, type->name) != 0))
		write_qualified_name(out, "was", old->schema, "name", old->name);

	json_write_field(out,
					 "kind",
					 type->kind == TYPTYPE_ENUM		? "enum"
					 : type->kind == TYPTYPE_DOMAIN ? "domain"
													: "composite");
	if (type->kind == TYPTYPE_DOMAIN)
		json_write_field(out, "base", type->base);
	else
		write_members(out, type);
	if (old != NULL)
		write_renamed_members(out, type, old);
}

/*
 * wal2json_columns.c
 *		What wal2json says about a column, besides its value.
 *
 * The table is consulted only for columns that the shape has as bare references,
 * so nothing is said of a hidden one.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "format/encode/json_string.h"
#include "format/wal2json/wal2json_columns.h"
#include "lookup/column_default.h"
#include "lookup/rel_lookup.h"
#include "lookup/type_lookup.h"

typedef struct TypeAndTypmod
{
	Oid type;
	int32 typmod;
} TypeAndTypmod;

/*
 * Returns the type to name for a column.  As in wal2json,
 * include-domain-data-type looks through only the outermost domain.
 */
static TypeAndTypmod
type_to_name(const Wal2jsonOptions *options, const ShapeColumn *column)
{
	FormData_pg_type form = type_lookup(column->type);

	if (options->include_types && options->include_domain_data_type &&
		form.typtype == TYPTYPE_DOMAIN)
		return (TypeAndTypmod){form.typbasetype, form.typtypmod};
	return (TypeAndTypmod){column->type, column->typmod};
}

/*
 * Writes a type's name as a string.  As in wal2json, a name that is one quoted
 * identifier loses its quotes.
 */
static void
write_type_name(StringInfo out, const Wal2jsonOptions *options, TypeAndTypmod named)
{
	const char *name = options->include_typmod || options->version > 1
						   ? type_lookup_sql_name(named.type, named.typmod)
						   : type_lookup_name(named.type);
	size_t length = strlen(name);

	if (name[0] == '"' && strchr(name + 1, '"') == name + length - 1)
		json_write_string(out, name + 1, length - 2);
	else
		json_write_string(out, name, length);
}

/* Writes a column's default, or null.  As in wal2json, a bytea in it is hexadecimal. */
static void
write_default(StringInfo out, TupleDesc desc, AttrNumber attnum)
{
	int guc_nest_level = NewGUCNestLevel();
	const char *source;

	(void) set_config_option(
		"bytea_output", "hex", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	source = attnum != InvalidAttrNumber ? column_default_deparse(desc, attnum) : NULL;
	AtEOXact_GUC(false, guc_nest_level);

	if (source != NULL)
		json_write_cstring(out, source);
	else
		writer_append_literal(out, "null");
}

/* Sets a column's value writer, and the properties that come from its type. */
static void
describe_type(const Wal2jsonOptions *options, const ShapeColumn *source, StringInfo scratch,
			  Wal2jsonColumn *column, bool *calls_server)
{
	TypeAndTypmod named = type_to_name(options, source);

	/* Format 2 sees through a domain for the name alone. */
	Oid type = options->version == 1 ? named.type : source->type;

	column->value = wal2json_value_prepare(type, options->numbers_as_strings, calls_server);

	if (options->include_types)
		write_type_name(scratch, options, named);
	column->properties[PROPERTY_TYPE] = writer_take_fragment(scratch);

	if (options->include_type_oids)
		appendStringInfo(scratch, "%u", type);
	column->properties[PROPERTY_TYPE_OID] = writer_take_fragment(scratch);
}

/* Sets the properties that come from the table's definition of a column. */
static void
describe_definition(const Wal2jsonOptions *options, TupleDesc desc, AttrNumber attnum,
					StringInfo scratch, Wal2jsonColumn *column)
{
	bool required = attnum != InvalidAttrNumber && TupleDescAttr(desc, attnum - 1)->attnotnull;

	if (options->include_not_null)
		appendStringInfoString(scratch, required ? "false" : "true");
	column->properties[PROPERTY_OPTIONAL] = writer_take_fragment(scratch);

	if (options->include_default)
		write_default(scratch, desc, attnum);
	column->properties[PROPERTY_DEFAULT] = writer_take_fragment(scratch);
}

/*
 * Are all output columns the table's own, in its order?  If not, their numbers
 * in the table cannot serve as positions.
 */
static bool
keeps_table_order(const Shape *shape)
{
	for (int i = 0; i < shape->ncolumns; i++)
		if (shape->columns[i].attnum <= (i > 0 ? shape->columns[i - 1].attnum : 0))
			return false;
	return true;
}

/* Marks the primary key's columns, if the output has all of them: part of a key is not unique. */
static void
mark_primary_key(const Shape *shape, Wal2jsonColumn *columns)
{
	Oid constraint;
	Bitmapset *missing = get_primary_key_attnos(shape->relid, false, &constraint);

	for (int i = 0; i < shape->ncolumns; i++)
	{
		int member = shape->columns[i].attnum - FirstLowInvalidHeapAttributeNumber;

		columns[i].in_primary_key = bms_is_member(member, missing);
		missing = bms_del_member(missing, member);
	}
	for (int i = 0; i < shape->ncolumns && !bms_is_empty(missing); i++)
		columns[i].in_primary_key = false;
}

/* Returns an array that describes each output column, and sets shape->encoding_calls_server. */
Wal2jsonColumn *
wal2json_describe_columns(const Wal2jsonOptions *options, Shape *shape)
{
	Wal2jsonColumn *columns = palloc0(shape->ncolumns * sizeof(Wal2jsonColumn));
	Relation table = rel_open_unlocked(shape->relid);
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(table));
	bool in_order = keeps_table_order(shape);
	StringInfoData scratch;

	RelationClose(table);

	initStringInfo(&scratch);
	for (int i = 0; i < shape->ncolumns; i++)
	{
		const ShapeColumn *source = &shape->columns[i];

		json_write_cstring(&scratch, source->name);
		columns[i].properties[PROPERTY_NAME] = writer_take_fragment(&scratch);
		if (options->include_column_positions)
			appendStringInfo(&scratch, "%d", in_order ? source->attnum : i + 1);
		columns[i].properties[PROPERTY_POSITION] = writer_take_fragment(&scratch);
		describe_type(options, source, &scratch, &columns[i], &shape->encoding_calls_server);
		describe_definition(options, desc, source->attnum, &scratch, &columns[i]);
	}
	if (options->include_pk)
		mark_primary_key(shape, columns);

	pfree(scratch.data);
	FreeTupleDesc(desc);
	return columns;
}

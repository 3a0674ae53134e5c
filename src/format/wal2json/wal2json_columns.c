/*
 * wal2json_columns.c
 *		What wal2json says about a column, besides its value.
 *
 * The table is consulted only for columns that the shape has as bare references,
 * so nothing is said of a hidden one.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "format/encode/json_string.h"
#include "format/wal2json/wal2json_columns.h"
#include "lookup/invalidation.h"
#include "lookup/rel_lookup.h"
#include "lookup/type_components.h"

typedef struct TypeUse
{
	Oid type;
	int32 typmod;
} TypeUse;

static FormData_pg_type
read_type(Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	FormData_pg_type form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	form = *(Form_pg_type) GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	return form;
}

/* Flattening watches the parts too, and an array's name follows its element's. */
static void
watch_type_names(Oid type)
{
	list_free(type_components(type));
}

/* Only the outermost domain is seen through. */
static TypeUse
type_to_name(const Wal2jsonOptions *options, const ShapeColumn *column)
{
	FormData_pg_type form = read_type(column->type);

	if (options->include_types && options->include_domain_data_type &&
		form.typtype == TYPTYPE_DOMAIN)
		return (TypeUse){form.typbasetype, form.typtypmod};
	return (TypeUse){column->type, column->typmod};
}

/* If a name is one quoted identifier, its quotes serve as the string's. */
static void
write_type_name(StringInfo out, const Wal2jsonOptions *options, TypeUse use)
{
	FormData_pg_type form = read_type(use.type);
	const char *name = options->include_typmod || options->version > 1
						   ? format_type_with_typemod(use.type, use.typmod)
						   : NameStr(form.typname);
	size_t length = strlen(name);

	if (name[0] == '"' && strchr(name + 1, '"') == name + length - 1)
		json_write_string(out, name + 1, length - 2);
	else
		json_write_string(out, name, length);
}

static bool
watch_called_function(Oid function, void *arg)
{
	inval_depend_on_function(function);
	return false;
}

/* Renaming what a default mentions does not invalidate its table. */
static bool
watch_mentioned_objects(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, Const) && ((Const *) node)->consttype == REGCLASSOID &&
		!((Const *) node)->constisnull)
		inval_depend_on_relation(DatumGetObjectId(((Const *) node)->constvalue));
	if (!IsA(node, List))
		watch_type_names(exprType(node));
	(void) check_functions_in_node(node, watch_called_function, NULL);
	return expression_tree_walker(node, watch_mentioned_objects, NULL);
}

/* A default has no column references, and naming the table would lock it. */
static char *
deparse_default(const char *tree)
{
	int settings_level = NewGUCNestLevel();
	Datum source;

	(void) watch_mentioned_objects(stringToNode(tree), NULL);
	(void) set_config_option(
		"bytea_output", "hex", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	source =
		DirectFunctionCall2(pg_get_expr, CStringGetTextDatum(tree), ObjectIdGetDatum(InvalidOid));
	AtEOXact_GUC(false, settings_level);
	return TextDatumGetCString(source);
}

/* Returns NULL if there is none; a generated column's expression is not one. */
static const char *
find_default(TupleDesc desc, AttrNumber attnum)
{
	if (attnum == InvalidAttrNumber || desc->constr == NULL ||
		TupleDescAttr(desc, attnum - 1)->attgenerated)
		return NULL;
	for (int i = 0; i < desc->constr->num_defval; i++)
		if (desc->constr->defval[i].adnum == attnum)
			return desc->constr->defval[i].adbin;
	return NULL;
}

static void
write_default(StringInfo out, TupleDesc desc, AttrNumber attnum)
{
	const char *tree = find_default(desc, attnum);

	if (tree != NULL)
		json_write_cstring(out, deparse_default(tree));
	else
		writer_append_literal(out, "null");
}

static void
describe_type(const Wal2jsonOptions *options, const ShapeColumn *source, StringInfo scratch,
			  Wal2jsonColumn *column, bool *calls_server)
{
	TypeUse named = type_to_name(options, source);

	/* Format 2 sees through a domain for the name alone. */
	Oid type = options->version == 1 ? named.type : source->type;

	inval_depend_on_type(source->type);
	watch_type_names(named.type);
	column->value = wal2json_value_prepare(type, options->numbers_as_strings, calls_server);

	if (options->include_types)
		write_type_name(scratch, options, named);
	column->facts[FACT_TYPE] = writer_take_fragment(scratch);

	if (options->include_type_oids)
		appendStringInfo(scratch, "%u", type);
	column->facts[FACT_TYPE_OID] = writer_take_fragment(scratch);
}

static void
describe_definition(const Wal2jsonOptions *options, TupleDesc desc, AttrNumber attnum,
					StringInfo scratch, Wal2jsonColumn *column)
{
	bool required = attnum != InvalidAttrNumber && TupleDescAttr(desc, attnum - 1)->attnotnull;

	if (options->include_not_null)
		appendStringInfoString(scratch, required ? "false" : "true");
	column->facts[FACT_OPTIONAL] = writer_take_fragment(scratch);

	if (options->include_default)
		write_default(scratch, desc, attnum);
	column->facts[FACT_DEFAULT] = writer_take_fragment(scratch);
}

/* Otherwise the table's numbers would clash or be missing. */
static bool
keeps_table_order(const Shape *shape)
{
	for (int i = 0; i < shape->ncolumns; i++)
		if (shape->columns[i].attnum <= (i > 0 ? shape->columns[i - 1].attnum : 0))
			return false;
	return true;
}

/* Part of a key is not unique, so it is all or nothing. */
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

/* Returns an element for each of the shape's columns, and sets encoding_calls_server. */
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
		columns[i].facts[FACT_NAME] = writer_take_fragment(&scratch);
		if (options->include_column_positions)
			appendStringInfo(&scratch, "%d", in_order ? source->attnum : i + 1);
		columns[i].facts[FACT_POSITION] = writer_take_fragment(&scratch);
		describe_type(options, source, &scratch, &columns[i], &shape->encoding_calls_server);
		describe_definition(options, desc, source->attnum, &scratch, &columns[i]);
	}
	if (options->include_pk)
		mark_primary_key(shape, columns);

	pfree(scratch.data);
	FreeTupleDesc(desc);
	return columns;
}

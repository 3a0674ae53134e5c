/*
 * mask_suggest.c
 *		Proposes a mask for a column, from names, types and constraints.
 *
 * No row is read.  What is in doubt is hidden, in a way that a copy with the same
 * constraints accepts.  A comment that starts with "review" marks a guess.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/partition.h"
#include "catalog/pg_enum.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "lookup/rel_lookup.h"
#include "lookup/type_lookup.h"
#include "masks/column_constraints.h"
#include "masks/column_topic.h"
#include "masks/mask_functions.h"
#include "masks/mask_suggest.h"

/* A string this short is a code. */
#define MAX_CODE_LENGTH 3

#define BIRTH_SHIFT_DAYS 180

/* Foreign keys can form a cycle. */
#define MAX_REFERENCES_FOLLOWED 16

/* What there is to know of one column. */
typedef struct ColumnFacts
{
	Relation table;
	AttrNumber attnum;
	const char *name;
	const Topic *topic;
	FormData_pg_type type; /* without any domain */
	int width;
	IndexedColumns indexed; /* the table's */
	bool is_key;
	bool is_unique;
	bool accepts_null;
} ColumnFacts;

static const Suggestion shown = {"value"};

static Suggestion suggest_column(Relation table, AttrNumber attnum, int depth);

/* Collects the facts. */
static ColumnFacts
describe_column(Relation table, AttrNumber attnum)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), attnum - 1);
	IndexedColumns indexed = column_constraints_indexed(table);

	return (ColumnFacts){
		.table = table,
		.attnum = attnum,
		.name = NameStr(attribute->attname),
		.topic = column_topic(RelationGetRelationName(table), NameStr(attribute->attname)),
		.type = type_lookup(getBaseType(attribute->atttypid)),
		.width = mask_max_length(attribute->atttypid, attribute->atttypmod),
		.indexed = indexed,
		.is_key =
			bms_is_member(attnum, indexed.primary_key) || bms_is_member(attnum, indexed.identity),
		.is_unique = bms_is_member(attnum, indexed.unique),
		.accepts_null =
			!column_constraints_not_null(table, attnum) && !bms_is_member(attnum, indexed.one_null),
	};
}

/* The label that an enum sorts first, or NULL if it has none. */
static const char *
first_label(Oid type)
{
	CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	Form_pg_enum first = NULL;
	const char *label;

	for (int i = 0; i < labels->n_members; i++)
	{
		Form_pg_enum form = (Form_pg_enum) GETSTRUCT(&labels->members[i]->tuple);

		if (first == NULL || form->enumsortorder < first->enumsortorder)
			first = form;
	}
	label = first ? pstrdup(NameStr(first->enumlabel)) : NULL;
	ReleaseSysCacheList(labels);
	return label;
}

/* The text of a value of the column's type that says nothing, or NULL if none is known. */
static const char *
blank_value(const ColumnFacts *column)
{
	static const char *const blanks[][2] = {
		{"bool", "false"},
		{"bytea", ""},
		{"date", "1970-01-01"},
		{"hstore", ""},
		{"interval", "0"},
		{"json", "{}"},
		{"jsonb", "{}"},
		{"macaddr", "00:00:00:00:00:00"},
		{"point", "(0,0)"},
		{"timestamp", "1970-01-01"},
		{"timestamptz", "1970-01-01 00:00+00"},
		{"tsvector", ""},
		{"xml", "<hidden/>"},
	};
	const char *choice = column_constraints_first_choice(column->table, column->attnum);

	for (size_t i = 0; i < lengthof(blanks); i++)
		if (strcmp(NameStr(column->type.typname), blanks[i][0]) == 0)
			return blanks[i][1];
	switch (column->type.typcategory)
	{
		case TYPCATEGORY_ARRAY:
			return "{}";
		case TYPCATEGORY_ENUM:
			return first_label(column->type.oid);
		case TYPCATEGORY_NUMERIC:
			return "0";
		case TYPCATEGORY_STRING:
			return choice ? choice : "hidden";
		default:
			return NULL;
	}
}

/* Hides a column by NULL, or else by a constant.  One that must stay distinct cannot be. */
static Suggestion
blank(const ColumnFacts *column, const char *comment)
{
	const char *constant = column->accepts_null ? NULL : blank_value(column);

	if (column->is_key)
		return (Suggestion){"value", "review: SHOWN, as no mask keeps this key distinct"};
	if (!column->accepts_null && (constant == NULL || column->is_unique))
		comment = "review: no mask both hides this and meets its constraints";
	return (Suggestion){constant ? quote_literal_cstr(constant) : "NULL", comment};
}

/* Hides a column of which nothing is known. */
static Suggestion
blank_in_doubt(const ColumnFacts *column)
{
	return blank(column,
				 psprintf("review: %s that could be anything", format_type_be(column->type.oid)));
}

/* Masks a string by a keyed function, or by one that keeps it distinct if it must be. */
static Suggestion
keyed_string(const ColumnFacts *column, const char *name, const char *comment)
{
	const KeyedFunction *function = keyed_function_by_name(name);

	if (column->is_unique && function->distinct_length == 0)
		function = keyed_function_by_name("pseudonym");
	if (column->is_unique && column->width < function->distinct_length)
	{
		if (column->is_key || column->accepts_null)
			return blank(column, comment);
		function = keyed_function_by_name("scramble");
	}
	return (Suggestion){psprintf(mask_type_is_citext(column->type.oid) ? "%s(lower(value))"
																	   : "%s(value)",
								 function->name),
						comment};
}

/* Is the table partitioned by the column? */
static bool
is_partition_key(Relation table, AttrNumber attnum)
{
	return has_partition_attrs(table,
							   bms_make_singleton(attnum - FirstLowInvalidHeapAttributeNumber),
							   NULL);
}

/* Is there a table of this name, or of its plural, beside the column's? */
static bool
names_table(const ColumnFacts *column, const char *stem)
{
	const char *names[] = {stem,
						   psprintf("%ss", stem),
						   psprintf("%ses", stem),
						   psprintf("%.*sies", (int) strlen(stem) - 1, stem)};

	for (size_t i = 0; i < lengthof(names); i++)
		if (OidIsValid(get_relname_relid(names[i], RelationGetNamespace(column->table))))
			return true;
	return false;
}

/* Is it the ID of a row in this database, as "id", "order_id" and "orderId" are likely to be? */
static bool
is_local_id(const ColumnFacts *column)
{
	size_t length = strlen(column->name);
	char *stem;

	if (length <= strlen("uuid"))
		return true;
	length -= pg_strcasecmp(column->name + length - 3, "uid") == 0 ? strlen("uuid") : strlen("id");
	stem = pnstrdup(column->name, length - (length > 1 && column->name[length - 1] == '_'));
	if (names_table(column, stem))
		return true;
	stem[0] = (char) pg_ascii_toupper(stem[0]);
	return names_table(column, stem);
}

/* The mask for text and its kin. */
static Suggestion
suggest_string(const ColumnFacts *column)
{
	const Topic *topic = column->topic;
	const char *doubt = "review: text that could be anything";

	if (topic->kind == TOPIC_HARMLESS || (topic->kind == TOPIC_REFERENCE && is_local_id(column)))
		return shown;
	if (topic->kind != TOPIC_PRIVATE &&
		column_constraints_first_choice(column->table, column->attnum))
		return (Suggestion){"value", "one of a fixed list"};
	if (topic->function != NULL)
		return keyed_string(column, topic->function, topic->description);
	if (topic->kind == TOPIC_PRIVATE)
		return column->is_unique ? keyed_string(column, "pseudonym", topic->description)
								 : blank(column, topic->description);

	if (column->width <= MAX_CODE_LENGTH)
		return (Suggestion){"value", "a short code"};
	if (is_partition_key(column->table, column->attnum))
		return (Suggestion){"value", "review: SHOWN, as the table is partitioned by it"};
	return column->accepts_null && !column->is_unique ? blank(column, doubt)
													  : keyed_string(column, "fake_text", doubt);
}

/* The mask for a date of birth.  The seed is the key if it can be, so that twins part. */
static Suggestion
suggest_birth(const ColumnFacts *column)
{
	int key;

	if (column->is_unique)
		return blank(column, column->topic->description);
	if (bms_get_singleton_member(column->indexed.primary_key, &key))
	{
		Form_pg_attribute seed = TupleDescAttr(RelationGetDescr(column->table), key - 1);
		Oid type = getBaseType(seed->atttypid);

		if ((type == INT2OID || type == INT4OID || type == INT8OID || type == UUIDOID) &&
			strcmp(NameStr(seed->attname), "value") != 0)
			return (Suggestion){psprintf("shift_date(value, %d, %s)",
										 BIRTH_SHIFT_DAYS,
										 quote_identifier(NameStr(seed->attname))),
								column->topic->description};
	}
	return (Suggestion){psprintf(column->type.oid == TIMESTAMPTZOID
									 ? "shift_date(value, %d, (value AT TIME ZONE 'UTC')::text)"
									 : "shift_date(value, %d, value::text)",
								 BIRTH_SHIFT_DAYS),
						column->topic->description};
}

/* Can a value of the type say only as much as the column's name does? */
static bool
is_plain_type(Oid type)
{
	Oid element = get_base_element_type(type);

	type = getBaseType(OidIsValid(element) ? element : type);
	switch (type_lookup(type).typcategory)
	{
		case TYPCATEGORY_BITSTRING:
		case TYPCATEGORY_BOOLEAN:
		case TYPCATEGORY_DATETIME:
		case TYPCATEGORY_ENUM:
		case TYPCATEGORY_NUMERIC:
		case TYPCATEGORY_TIMESPAN:
			return true;
		case TYPCATEGORY_RANGE:
			return type < FirstNormalObjectId;
		default:
			return type == UUIDOID || type == CHAROID;
	}
}

/* The mask for a number, a date, an enum and the like. */
static Suggestion
suggest_plain(const ColumnFacts *column)
{
	TopicKind kind = column->topic->kind;
	Oid type = column->type.oid;
	bool is_date = type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;

	if (type == UUIDOID)
		return kind == TOPIC_IDENTIFIER
				   ? (Suggestion){"fake_uuid(value)", column->topic->description}
				   : shown;
	if (is_date)
		return kind == TOPIC_BIRTH ? suggest_birth(column) : shown;

	/* A number such as phone_id or token_id only points at another row. */
	if (kind == TOPIC_PRIVATE || kind == TOPIC_BIRTH ||
		(kind == TOPIC_IDENTIFIER && column->type.typcategory == TYPCATEGORY_NUMERIC &&
		 !column_topic_is_row_number(column->name)))
		return blank(column, column->topic->description);
	if (kind == TOPIC_UNKNOWN && column->type.typcategory == TYPCATEGORY_NUMERIC &&
		column_topic_is_serial(column->name))
		return column->is_unique ? (Suggestion){"value", "review: SHOWN, as it must stay distinct"}
								 : blank(column, "review: a number that may identify someone");
	return shown;
}

/* The mask for a column that refers to no other. */
static Suggestion
suggest_by_type(const ColumnFacts *column)
{
	if (column->type.typcategory == TYPCATEGORY_STRING)
		return suggest_string(column);
	if (column->type.typcategory == TYPCATEGORY_NETWORK)
		return column->is_unique ? blank(column, "an IP address")
								 : (Suggestion){"fake_ip(value)", "an IP address"};
	if (is_plain_type(column->type.oid))
		return suggest_plain(column);
	if (column->topic->kind == TOPIC_HARMLESS && column->type.typcategory == TYPCATEGORY_ARRAY &&
		type_lookup(column->type.typelem).typcategory == TYPCATEGORY_STRING)
		return shown;
	return blank_in_doubt(column);
}

/* The mask of a column that a foreign key refers to, which joins only if both have it. */
static Suggestion
suggest_as_referenced(const ReferencedColumn *referenced, int depth)
{
	Relation table = rel_open_unlocked(referenced->relid);
	Suggestion suggestion = suggest_column(table, referenced->attnum, depth + 1);
	const char *source = psprintf("%s.%s",
								  RelationGetRelationName(table),
								  get_attname(referenced->relid, referenced->attnum, false));

	if (strcmp(suggestion.expression, "value") != 0)
		suggestion.comment = psprintf("keep it like %s", source);
	else if (suggestion.comment != NULL && strstr(suggestion.comment, "SHOWN") != NULL)
		suggestion.comment = psprintf("review: SHOWN, like %s", source);
	else
		suggestion.comment = NULL;
	RelationClose(table);
	return suggestion;
}

/* Is it generated from a column that is hidden? */
static bool
has_hidden_source(Relation table, AttrNumber attnum, int depth)
{
	Bitmapset *sources = column_constraints_generated_from(table, attnum);

	for (int source = -1; (source = bms_next_member(sources, source)) >= 0;)
		if (strcmp(suggest_column(table, (AttrNumber) source, depth + 1).expression, "value") != 0)
			return true;
	return false;
}

/* The mask for any column.  "depth" counts the columns that led to it. */
static Suggestion
suggest_column(Relation table, AttrNumber attnum, int depth)
{
	ColumnFacts column = describe_column(table, attnum);
	List *references = column_constraints_references(table, attnum);
	Suggestion suggestion;

	CHECK_FOR_INTERRUPTS();
	if (references != NIL && depth < MAX_REFERENCES_FOLLOWED)
	{
		suggestion = suggest_as_referenced(linitial(references), depth);
		return strcmp(suggestion.expression, "NULL") == 0 ? blank(&column, suggestion.comment)
														  : suggestion;
	}
	suggestion = suggest_by_type(&column);
	if (strcmp(suggestion.expression, "value") == 0 && has_hidden_source(table, attnum, depth))
		return blank(&column, "generated from a hidden column");
	return suggestion;
}

/* Proposes a mask for one of a table's columns. */
Suggestion
mask_suggest(Relation table, AttrNumber attnum)
{
	Suggestion suggestion = suggest_column(table, attnum, 0);

	if (strcmp(suggestion.expression, "value") != 0 && strcmp(suggestion.expression, "NULL") != 0 &&
		column_constraints_first_choice(table, attnum) == NULL &&
		column_constraints_has_check(table, attnum))
		suggestion.comment = psprintf("%s; review: must pass a CHECK", suggestion.comment);
	if (strcmp(suggestion.expression, "value") != 0 && is_partition_key(table, attnum))
		suggestion.comment = psprintf("%s; review: must fit its partition", suggestion.comment);
	return suggestion;
}

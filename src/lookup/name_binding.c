/*
 * name_binding.c
 *		Follows the renames of columns and enum labels that a rule's text names.
 *
 * A name means what it would mean in SQL at the change.  Only where nothing has
 * the name does it stand for what had it at start, and that ends for good once
 * the stream meets something else of that name: the two may hold quite different
 * data, as when a migration fills a new column and swaps the names.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/hash_table.h"
#include "base/record_text.h"
#include "base/side_effect.h"
#include "lookup/name_binding.h"
#include "lookup/rel_lookup.h"

typedef struct BindingKey
{
	Oid owner; /* a table or an enum type */
	bool is_label;
	NameData name;
} BindingKey;

typedef struct Binding
{
	BindingKey key;
	uint32 object; /* an attnum or a label's OID; 0 once it is no longer followed */
} Binding;

struct NameBindings
{
	HTAB *bindings;
	bool frozen; /* the start is over */
};

/* Creates an empty set, which lasts as long as the current memory context. */
NameBindings *
name_bindings_create(void)
{
	NameBindings *bindings = palloc0(sizeof(NameBindings));

	bindings->bindings = hash_table_create("filterdecode name bindings", BindingKey, Binding);
	return bindings;
}

/* Ends the start: names that are resolved later are not remembered. */
void
name_bindings_freeze(NameBindings *bindings)
{
	bindings->frozen = true;
}

/* Finds or enters a binding. */
static Binding *
search(const NameBindings *bindings, Oid owner, bool is_label, const char *name, HASHACTION action)
{
	BindingKey key;

	memset(&key, 0, sizeof(key));
	key.owner = owner;
	key.is_label = is_label;
	namestrcpy(&key.name, name);
	return hash_search(bindings->bindings, &key, action, NULL);
}

/* Notes which object has a name.  At start that binds the name, and later it can end that. */
static void
meet(NameBindings *bindings, Oid owner, bool is_label, const char *name, uint32 object)
{
	Binding *binding =
		search(bindings, owner, is_label, name, bindings->frozen ? HASH_FIND : HASH_ENTER);

	if (!bindings->frozen)
		binding->object = object;
	else if (binding != NULL && binding->object != object && binding->object != 0)
	{
		side_effect_check();
		binding->object = 0;
	}
}

/* Meets a column in a table and in its ancestors, which later partitions will go by. */
static void
meet_column(NameBindings *bindings, Oid relid, const char *name)
{
	ListCell *cell;

	foreach (cell, lcons_oid(relid, rel_ancestors(relid)))
	{
		AttrNumber attnum = get_attnum(lfirst_oid(cell), name);

		if (attnum > 0)
			meet(bindings, lfirst_oid(cell), false, name, attnum);
	}
}

/* The table's column that had the name at start, under its present name, or 0. */
static AttrNumber
follow_column(const NameBindings *bindings, Oid relid, const char *name)
{
	ListCell *cell;

	foreach (cell, lcons_oid(relid, rel_ancestors(relid)))
	{
		const Binding *binding = search(bindings, lfirst_oid(cell), false, name, HASH_FIND);
		const char *renamed;

		if (binding == NULL)
			continue;
		if (binding->object == 0)
			break;

		/* A dropped column has a name too, but get_attnum() does not find it. */
		renamed = get_attname(lfirst_oid(cell), (AttrNumber) binding->object, true);
		return renamed ? get_attnum(relid, renamed) : InvalidAttrNumber;
	}
	return InvalidAttrNumber;
}

/* The column that a name stands for, or 0 if the table has no such column of its own. */
AttrNumber
name_binding_column(NameBindings *bindings, Relation relation, const char *name)
{
	Oid relid = RelationGetRelid(relation);
	AttrNumber attnum = get_attnum(relid, name);

	if (attnum > 0)
		meet_column(bindings, relid, name);
	else if (attnum == InvalidAttrNumber)
		attnum = follow_column(bindings, relid, name);
	return attnum > 0 && attnum <= RelationGetNumberOfAttributes(relation) ? attnum
																		   : InvalidAttrNumber;
}

/* The label that a literal of an enum type stands for.  If none, the literal itself. */
const char *
name_binding_label(NameBindings *bindings, Oid type, const char *literal)
{
	const Binding *binding;
	HeapTuple tuple;
	Oid label;

	if (strlen(literal) >= NAMEDATALEN)
		return literal;
	label = GetSysCacheOid2(ENUMTYPOIDNAME,
							Anum_pg_enum_oid,
							ObjectIdGetDatum(type),
							CStringGetDatum(literal));
	if (OidIsValid(label))
	{
		meet(bindings, type, true, literal, label);
		return literal;
	}

	binding = search(bindings, type, true, literal, HASH_FIND);
	tuple = binding ? SearchSysCache1(ENUMOID, ObjectIdGetDatum(binding->object)) : NULL;
	if (!HeapTupleIsValid(tuple))
		return literal;
	literal = pstrdup(NameStr(((Form_pg_enum) GETSTRUCT(tuple))->enumlabel));
	ReleaseSysCache(tuple);
	return literal;
}

/* Does a rule's text name a table's column, or an enum's label, by this name? */
bool
name_binding_exists(const NameBindings *bindings, Oid owner, bool is_label, const char *name)
{
	return search(bindings, owner, is_label, name, HASH_FIND) != NULL;
}

/* Returns the bindings as a text. */
char *
name_bindings_export(const NameBindings *bindings)
{
	HASH_SEQ_STATUS scan;
	const Binding *binding;
	StringInfoData out;

	initStringInfo(&out);
	hash_seq_init(&scan, bindings->bindings);
	while ((binding = hash_seq_search(&scan)) != NULL)
	{
		record_put_number(&out, binding->key.owner);
		record_put_number(&out, binding->key.is_label);
		record_put_name(&out, NameStr(binding->key.name));
		record_put_number(&out, binding->object);
	}
	return out.data;
}

/* Adds what name_bindings_export() wrote. */
void
name_bindings_import(NameBindings *bindings, const char *text)
{
	RecordReader reader = record_reader(text);

	while (record_has_more(&reader))
	{
		Oid owner = record_get_number(&reader, PG_UINT32_MAX);
		bool is_label = record_get_number(&reader, 1);
		Binding *binding = search(bindings, owner, is_label, record_get_name(&reader), HASH_ENTER);

		binding->object = record_get_number(&reader, PG_UINT32_MAX);
	}
}

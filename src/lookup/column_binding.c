/*
 * column_binding.c
 *		Remembers which column each name that the consumer used had at start.
 *
 * Otherwise renaming a hidden column to a visible one's name would reveal it.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/closest_match.h"
#include "lookup/column_binding.h"
#include "lookup/rel_lookup.h"

typedef struct BindingKey
{
	Oid relid;
	NameData name;
} BindingKey;

typedef struct Binding
{
	BindingKey key;
	AttrNumber attnum;
} Binding;

struct ColumnBindings
{
	HTAB *bindings;
	bool frozen;
};

ColumnBindings *
column_binding_create(void)
{
	ColumnBindings *bindings = palloc0(sizeof(ColumnBindings));
	HASHCTL control = {
		.keysize = sizeof(BindingKey),
		.entrysize = sizeof(Binding),
		.hcxt = CurrentMemoryContext,
	};

	bindings->bindings = hash_create("filterdecode column pins",
									 16,
									 &control,
									 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return bindings;
}

/* Ends the start: names that are resolved later are not remembered. */
void
column_binding_freeze(ColumnBindings *bindings)
{
	bindings->frozen = true;
}

static Binding *
find_binding(ColumnBindings *bindings, Oid relid, const char *name, HASHACTION action)
{
	BindingKey key = {.relid = relid};

	namestrcpy(&key.name, name);
	return hash_search(bindings->bindings, &key, action, NULL);
}

/* A partition or child that is created later goes by its ancestors' pins. */
static void
bind_in_ancestors(ColumnBindings *bindings, Oid relid, const char *name)
{
	ListCell *cell;

	foreach (cell, rel_ancestors(relid))
	{
		AttrNumber attnum = get_attnum(lfirst_oid(cell), name);

		if (attnum > 0)
			find_binding(bindings, lfirst_oid(cell), name, HASH_ENTER)->attnum = attnum;
	}
}

static AttrNumber
inherited_column(ColumnBindings *bindings, Oid relid, const char *name)
{
	ListCell *cell;

	foreach (cell, rel_ancestors(relid))
	{
		Binding *binding = find_binding(bindings, lfirst_oid(cell), name, HASH_FIND);
		char *renamed = binding ? get_attname(lfirst_oid(cell), binding->attnum, true) : NULL;
		AttrNumber attnum = renamed ? get_attnum(relid, renamed) : InvalidAttrNumber;

		if (attnum > 0)
			return attnum;
	}
	return InvalidAttrNumber;
}

/* Returns 0 if the table has no such column of its own. */
AttrNumber
column_binding_resolve(ColumnBindings *bindings, Relation relation, const char *name)
{
	TupleDesc desc = RelationGetDescr(relation);
	Oid relid = RelationGetRelid(relation);
	Binding *binding = find_binding(bindings, relid, name, HASH_FIND);
	AttrNumber attnum;

	if (binding != NULL && binding->attnum <= desc->natts &&
		!TupleDescAttr(desc, binding->attnum - 1)->attisdropped)
		return binding->attnum;

	attnum = inherited_column(bindings, relid, name);
	if (attnum == InvalidAttrNumber)
		attnum = get_attnum(relid, name);
	if (attnum <= 0 || attnum > desc->natts)
		return InvalidAttrNumber;
	if (!bindings->frozen)
	{
		find_binding(bindings, relid, name, HASH_ENTER)->attnum = attnum;
		bind_in_ancestors(bindings, relid, name);
	}
	return attnum;
}

/* "position" is the name's in the rule's text, counted from 1, or else 0. */
void
column_binding_refuse_unknown(Relation relation, const char *name, int position)
{
	TupleDesc desc = RelationGetDescr(relation);
	ClosestMatch closest = {.given = name};

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			closest_match_consider(&closest, NameStr(TupleDescAttr(desc, i)->attname));
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("column \"%s\" does not exist in table \"%s\"",
				   name,
				   rel_label(rel_require(RelationGetRelid(relation)))),
			closest_match_errhint(&closest, "Correct the rule, or exclude the table."),
			errposition(position));
}

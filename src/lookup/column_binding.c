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

typedef struct PinKey
{
	Oid relid;
	NameData name;
} PinKey;

typedef struct Pin
{
	PinKey key;
	AttrNumber attnum;
} Pin;

struct ColumnPins
{
	HTAB *pins;
	bool frozen;
};

ColumnPins *
columnpins_create(void)
{
	ColumnPins *pins = palloc0(sizeof(ColumnPins));
	HASHCTL control = {
		.keysize = sizeof(PinKey),
		.entrysize = sizeof(Pin),
		.hcxt = CurrentMemoryContext,
	};

	pins->pins = hash_create("filterdecode column pins",
							 16,
							 &control,
							 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return pins;
}

/* Ends the start: names that are resolved later are not remembered. */
void
columnpins_freeze(ColumnPins *pins)
{
	pins->frozen = true;
}

static Pin *
find_pin(ColumnPins *pins, Oid relid, const char *name, HASHACTION action)
{
	PinKey key = {.relid = relid};

	namestrcpy(&key.name, name);
	return hash_search(pins->pins, &key, action, NULL);
}

/* A partition or child that is created later goes by its ancestors' pins. */
static void
pin_in_ancestors(ColumnPins *pins, Oid relid, const char *name)
{
	ListCell *cell;

	foreach (cell, relations_ancestors(relid))
	{
		AttrNumber attnum = get_attnum(lfirst_oid(cell), name);

		if (attnum > 0)
			find_pin(pins, lfirst_oid(cell), name, HASH_ENTER)->attnum = attnum;
	}
}

static AttrNumber
inherited_column(ColumnPins *pins, Oid relid, const char *name)
{
	ListCell *cell;

	foreach (cell, relations_ancestors(relid))
	{
		Pin *pin = find_pin(pins, lfirst_oid(cell), name, HASH_FIND);
		char *renamed = pin ? get_attname(lfirst_oid(cell), pin->attnum, true) : NULL;
		AttrNumber attnum = renamed ? get_attnum(relid, renamed) : InvalidAttrNumber;

		if (attnum > 0)
			return attnum;
	}
	return InvalidAttrNumber;
}

/* Returns 0 if the table has no such column of its own. */
AttrNumber
columnpins_resolve(ColumnPins *pins, Relation relation, const char *name)
{
	TupleDesc desc = RelationGetDescr(relation);
	Oid relid = RelationGetRelid(relation);
	Pin *pin = find_pin(pins, relid, name, HASH_FIND);
	AttrNumber attnum;

	if (pin != NULL && pin->attnum <= desc->natts &&
		!TupleDescAttr(desc, pin->attnum - 1)->attisdropped)
		return pin->attnum;

	attnum = inherited_column(pins, relid, name);
	if (attnum == InvalidAttrNumber)
		attnum = get_attnum(relid, name);
	if (attnum <= 0 || attnum > desc->natts)
		return InvalidAttrNumber;
	if (!pins->frozen)
	{
		find_pin(pins, relid, name, HASH_ENTER)->attnum = attnum;
		pin_in_ancestors(pins, relid, name);
	}
	return attnum;
}

/* "position" is the name's in the rule's text, counted from 1, or else 0. */
void
columnpins_refuse_unknown(Relation relation, const char *name, int position)
{
	TupleDesc desc = RelationGetDescr(relation);
	Suggestion suggestion = {.given = name};

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			suggest_consider(&suggestion, NameStr(TupleDescAttr(desc, i)->attname));
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("column \"%s\" does not exist in table \"%s\"",
				   name,
				   relations_label(relations_require(RelationGetRelid(relation)))),
			suggest_errhint(&suggestion, "Correct the rule, or exclude the table."),
			errposition(position));
}

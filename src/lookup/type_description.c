/*
 * type_description.c
 *		Describes the enums, domains and composite types that users have made.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_enum.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "base/fixed_gucs.h"
#include "lookup/catalog_scan.h"
#include "lookup/type_description.h"
#include "lookup/type_lookup.h"

static List *append_descriptions(List *descriptions, Oid type);

/* Appends a member to a description. */
static void
add_member(TypeDescription *description, uint32 id, const NameData *name, const char *type)
{
	TypeMember *member = palloc(sizeof(TypeMember));

	*member = (TypeMember){id, pstrdup(NameStr(*name)), type};
	description->members = lappend(description->members, member);
}

/* Adds an enum's labels.  The index gives them in order. */
static void
read_labels(TypeDescription *description)
{
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan,
					   EnumRelationId,
					   EnumTypIdSortOrderIndexId,
					   Anum_pg_enum_enumtypid,
					   description->oid,
					   NULL);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		Form_pg_enum label = (Form_pg_enum) GETSTRUCT(tuple);

		add_member(description, label->oid, &label->enumlabel, NULL);
	}
	catalog_scan_end(&scan);
}

/* Adds a composite type's attributes, and appends the descriptions of their types. */
static List *
read_attributes(TypeDescription *description, List *descriptions)
{
	TupleDesc desc = type_lookup_fields(description->oid);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (attribute->attisdropped)
			continue;
		descriptions = append_descriptions(descriptions, attribute->atttypid);
		add_member(description,
				   attribute->attnum,
				   &attribute->attname,
				   type_lookup_sql_name(attribute->atttypid, attribute->atttypmod));
	}
	return descriptions;
}

/* A type's description in a list of them, or NULL. */
const TypeDescription *
type_description_find(List *descriptions, Oid type)
{
	ListCell *cell;

	foreach (cell, descriptions)
		if (((TypeDescription *) lfirst(cell))->oid == type)
			return lfirst(cell);
	return NULL;
}

/* The recursion of type_describe_with_parts(). */
static List *
append_descriptions(List *descriptions, Oid type)
{
	FormData_pg_type form;
	TypeDescription *description;

	check_stack_depth();
	if (type < FirstNormalObjectId || type_description_find(descriptions, type) != NULL)
		return descriptions;

	form = type_lookup(type);
	if (form.typtype == TYPTYPE_RANGE)
		return append_descriptions(descriptions, get_range_subtype(type));
	if (form.typtype == TYPTYPE_MULTIRANGE)
		return append_descriptions(descriptions, get_multirange_range(type));
	if (form.typtype == TYPTYPE_BASE || form.typtype == TYPTYPE_PSEUDO)
		return append_descriptions(descriptions, get_element_type(type));

	description = palloc(sizeof(TypeDescription));
	*description = (TypeDescription){type,
									 form.typtype,
									 get_namespace_name(form.typnamespace),
									 pstrdup(NameStr(form.typname))};
	if (form.typtype == TYPTYPE_ENUM)
		read_labels(description);
	else if (form.typtype == TYPTYPE_COMPOSITE)
		descriptions = read_attributes(description, descriptions);
	else
	{
		descriptions = append_descriptions(descriptions, form.typbasetype);
		description->base = type_lookup_sql_name(form.typbasetype, form.typtypmod);
	}
	return lappend(descriptions, description);
}

/*
 * Appends TypeDescriptions of whatever in a type is an enum, a domain or a
 * composite type and not yet in the list.  Each comes after its own parts.
 */
List *
type_describe_with_parts(List *descriptions, Oid type)
{
	int settings_level;

	if (type < FirstNormalObjectId)
		return descriptions;

	/* Type names depend on search_path. */
	settings_level = fixed_gucs_push_qualifying();
	descriptions = append_descriptions(descriptions, type);
	fixed_gucs_pop(settings_level);
	return descriptions;
}

/* Adds a string, which may be NULL, to a hash value. */
static uint64
hash_text(const char *text, uint64 seed)
{
	return text ? hash_bytes_extended((const unsigned char *) text, (int) strlen(text) + 1, seed)
				: seed;
}

/* A hash of all that a consumer is told about a type. */
uint64
type_description_hash(const TypeDescription *type)
{
	uint64 hash = hash_text(type->base, hash_text(type->name, hash_text(type->schema, 0)));
	ListCell *cell;

	foreach (cell, type->members)
	{
		const TypeMember *member = lfirst(cell);

		hash = hash_text(member->type, hash_text(member->name, hash));
	}
	return hash;
}

/*
 * table_set.c
 *		Sets of tables that the consumer names.
 *
 * A table is in a set if its name was at start, or else if its name is at the
 * change.  So neither a rename nor a swap lifts a rule or an exclusion, and a
 * table that is dropped and created again keeps them.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "rules/table_set.h"

/* Either the OID of a table or a schema, or a name with wildcards. */
typedef struct MemberKey
{
	Oid relid;
	Oid namespace;
	NameData schema;
	NameData name;
} MemberKey;

typedef struct Member
{
	MemberKey key;
	bool with_descendants;
	bool matched; /* some table at start */
	void *payload;
} Member;

struct TableSet
{
	HTAB *members;
	List *named_tables; /* OIDs of those that exact names meant at start */
	bool has_wildcards;
	bool takes_unlogged; /* an exclusion must still hold after SET LOGGED */
};

TableSet *
table_set_create(void)
{
	TableSet *set = palloc0(sizeof(TableSet));
	HASHCTL control = {
		.keysize = sizeof(MemberKey),
		.entrysize = sizeof(Member),
		.hcxt = CurrentMemoryContext,
	};

	set->members =
		hash_create("filterdecode tables", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return set;
}

static MemberKey
name_key(const char *schema, const char *name)
{
	MemberKey key = {0};

	namestrcpy(&key.schema, schema);
	namestrcpy(&key.name, name);
	return key;
}

static Member *
find_member(const TableSet *set, MemberKey key)
{
	return hash_search(set->members, &key, HASH_FIND, NULL);
}

static void
add_member(TableSet *set, MemberKey key, bool with_descendants, void *payload)
{
	bool found;
	Member *member = hash_search(set->members, &key, HASH_ENTER, &found);

	if (!found)
		*member = (Member){.key = key, .payload = payload};
	member->with_descendants |= with_descendants;
}

static List *
candidates(const TableSet *set)
{
	return set->takes_unlogged ? rel_list_tables_with_unlogged() : rel_list_tables();
}

/* Adds one table by its exact name, which must exist.  The first payload stays. */
RelationName *
table_set_add(TableSet *set, const char *option, const NamePattern *pattern, void *payload)
{
	RelationName *table = rel_lookup_by_name(pattern->schema, pattern->name);

	if (table == NULL)
		name_pattern_report_unmatched(ERROR,
									  option,
									  "table",
									  pattern,
									  name_pattern_near_miss(pattern, candidates(set)));
	if (!(set->takes_unlogged && table->unlogged))
		rel_require_publishable(table);
	if (pattern->only && table->kind == RELKIND_PARTITIONED_TABLE)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("partitioned table \"%s\" has no rows of its own", rel_label(table)),
				errhint("Leave out ONLY."));
	set->named_tables = lappend_oid(set->named_tables, table->relid);
	add_member(set, (MemberKey){.relid = table->relid}, !pattern->only, payload);
	add_member(set, name_key(table->schema, table->name), !pattern->only, payload);
	return table;
}

#define NUM_WILDCARD_KEYS 4

static void
wildcard_keys(const RelationName *table, MemberKey keys[NUM_WILDCARD_KEYS])
{
	keys[0] = name_key(table->schema, ANY_NAME);
	keys[1] = name_key(ANY_NAME, table->name);
	keys[2] = name_key(ANY_NAME, ANY_NAME);
	keys[3] = (MemberKey){.namespace = table->namespace};
}

static void
add_wildcard(TableSet *set, const NamePattern *pattern)
{
	Oid namespace = get_namespace_oid(pattern->schema, true);

	add_member(set, name_key(pattern->schema, pattern->name), !pattern->only, NULL);
	if (OidIsValid(namespace))
		add_member(set, (MemberKey){.namespace = namespace}, !pattern->only, NULL);
}

static void
bind_wildcard_matches(TableSet *set, List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		RelationName *table = lfirst(cell);
		MemberKey keys[NUM_WILDCARD_KEYS];

		CHECK_FOR_INTERRUPTS();
		wildcard_keys(table, keys);
		for (int i = 0; i < NUM_WILDCARD_KEYS; i++)
		{
			Member *member = find_member(set, keys[i]);

			if (member == NULL)
				continue;
			member->matched = true;
			add_member(set, (MemberKey){.relid = table->relid}, member->with_descendants, NULL);
		}
	}
}

TableSet *
table_set_from_option(const char *option, const char *text, bool is_exclusion)
{
	TableSet *set = table_set_create();
	List *wildcards = NIL;
	List *tables;
	ListCell *cell;

	set->takes_unlogged = is_exclusion;
	foreach (cell, name_patterns_parse(option, text))
	{
		NamePattern *pattern = lfirst(cell);

		if (name_pattern_has_wildcard(pattern))
		{
			add_wildcard(set, pattern);
			wildcards = lappend(wildcards, pattern);
		}
		else
			(void) table_set_add(set, option, pattern, NULL);
	}
	if (wildcards == NIL)
		return set;

	set->has_wildcards = true;
	tables = candidates(set);
	bind_wildcard_matches(set, tables);
	foreach (cell, wildcards)
	{
		NamePattern *pattern = lfirst(cell);
		bool may_match_nothing = is_exclusion && strcmp(pattern->schema, ANY_NAME) == 0;

		if (!may_match_nothing &&
			!find_member(set, name_key(pattern->schema, pattern->name))->matched)
			name_pattern_report_unmatched(ERROR,
										  option,
										  "table",
										  pattern,
										  name_pattern_near_miss(pattern, tables));
	}
	return set;
}

/*
 * Is the table in the set?  With "as_ancestor", only if its descendants are
 * too.  "payload" may be NULL.
 */
bool
table_set_find(const TableSet *set, const RelationName *table, bool as_ancestor, void **payload)
{
	Member *member = find_member(set, (MemberKey){.relid = table->relid});
	MemberKey keys[NUM_WILDCARD_KEYS];

	if (member == NULL)
		member = find_member(set, name_key(table->schema, table->name));
	if (member != NULL && (member->with_descendants || !as_ancestor))
	{
		if (payload != NULL)
			*payload = member->payload;
		return true;
	}

	wildcard_keys(table, keys);
	for (int i = 0; i < NUM_WILDCARD_KEYS; i++)
	{
		member = find_member(set, keys[i]);
		if (member != NULL && (member->with_descendants || !as_ancestor))
			return true;
	}
	return false;
}

/* The highest table in the set that covers the lineage's own, or NULL. */
RelationName *
table_set_highest_match(const TableSet *set, const Lineage *lineage)
{
	for (int level = list_length(lineage->members) - 1; level >= 0; level--)
	{
		RelationName *member = list_nth(lineage->members, level);

		if (table_set_find(set, member, level > 0, NULL))
			return member;
	}
	return NULL;
}

/* Is any of the set's names a pattern? */
bool
table_set_has_wildcards(const TableSet *set)
{
	return set->has_wildcards;
}

/* A new list of the OIDs that the exact names had at start. */
List *
table_set_named_tables(const TableSet *set)
{
	return list_copy(set->named_tables);
}

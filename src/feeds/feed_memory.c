/*
 * feed_memory.c
 *		What a feed's names stood for when it was set.
 *
 * For rules that come as options, "the start" is the connection's.  For a feed it
 * is set_feed(), so that a reconnect neither lifts an exclusion or a mask, nor
 * loses a table that has been renamed since.
 *
 * The memory is in terms of OIDs.  A standby has the same ones.  pg_upgrade keeps
 * those of tables, types and enum labels, but not of schemas, and a dump keeps
 * none.  Parts of the memory that have come to mean other objects are ignored.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "feeds/feed_memory.h"
#include "feeds/feed_store.h"
#include "masks/mask_calls.h"
#include "masks/mask_match.h"
#include "rules/rule_match.h"

/* A text that stays the same for as long as the OIDs of tables do. */
static char *
database_identity(void)
{
	return psprintf("%u/%u", MyDatabaseId, rel_oid_by_name(EXTENSION_NAME, "feeds"));
}

/* Likewise for those of schemas. */
static char *
cluster_identity(void)
{
	return psprintf(UINT64_FORMAT, GetSystemIdentifier());
}

/* Appends one part to a memory. */
static List *
add_part(List *memory, const char *name, char *text)
{
	return lappend(memory, makeDefElem(pstrdup(name), (Node *) makeString(text), -1));
}

/* The text of one part, which is empty if the memory lacks it. */
static const char *
part(List *memory, const char *name)
{
	ListCell *cell;

	foreach (cell, memory)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return defGetString(lfirst(cell));
	return "";
}

/* The part for one of the TableSets of link_set_names(). */
static const char *
link_part(int position)
{
	return position == 0 ? "linked" : "shared";
}

/* Returns the memory of rules that have been checked against the present catalogs. */
List *
feed_memory_export(RuleSet *rules)
{
	List *memory = add_part(NIL, "database", database_identity());
	ListCell *cell;

	memory = add_part(memory, "cluster", cluster_identity());
	memory = add_part(memory, "bindings", name_bindings_export(rules->parse_env->bindings));
	if (rules->included)
		memory = add_part(memory, "included", table_set_export(rules->included, KNOWN_TABLES));
	if (rules->queries)
		memory = add_part(memory,
						  "queried",
						  table_set_export(query_set_tables(rules->queries), KNOWN_TABLES));
	if (rules->excluded)
	{
		memory = add_part(memory, "excluded", table_set_export(rules->excluded, KNOWN_TABLES));
		memory = add_part(memory, "schemas", table_set_export(rules->excluded, KNOWN_SCHEMAS));
	}
	foreach (cell, link_set_names(rules->links))
		memory = add_part(memory,
						  link_part(foreach_current_index(cell)),
						  table_set_export(lfirst(cell), KNOWN_TABLES));
	if (rules->masks)
	{
		memory = add_part(memory, "masked", mask_set_export(rules->masks));
		memory = add_part(memory, "functions", mask_calls_export(rules->masks));
	}
	return memory;
}

/* Gives a memory to rules that were made from the same options, without looking up their names. */
void
feed_memory_import(RuleSet *rules, List *memory)
{
	ListCell *cell;

	/* This part has no OIDs. */
	if (rules->masks)
		mask_calls_import(rules->masks, part(memory, "functions"));
	if (strcmp(part(memory, "database"), database_identity()) != 0)
		return;

	name_bindings_import(rules->parse_env->bindings, part(memory, "bindings"));
	if (rules->included)
		table_set_import(rules->included, KNOWN_TABLES, part(memory, "included"));
	if (rules->queries)
		table_set_import(query_set_tables(rules->queries), KNOWN_TABLES, part(memory, "queried"));
	if (rules->excluded)
		table_set_import(rules->excluded, KNOWN_TABLES, part(memory, "excluded"));
	if (rules->excluded && strcmp(part(memory, "cluster"), cluster_identity()) == 0)
		table_set_import(rules->excluded, KNOWN_SCHEMAS, part(memory, "schemas"));
	foreach (cell, link_set_names(rules->links))
		table_set_import(lfirst(cell),
						 KNOWN_TABLES,
						 part(memory, link_part(foreach_current_index(cell))));
	if (rules->masks)
		mask_set_import(rules->masks, part(memory, "masked"));
}

/*
 * Keeps hidden what an earlier version of the feed hid by an option whose text has
 * not changed.  A new row filter must not lift the mask of a renamed column.
 */
void
feed_memory_inherit(RuleSet *rules, RuleSet *earlier)
{
	const Options *now = rules->parse_env->options;
	const Options *then = earlier->parse_env->options;

	if (rules->excluded && earlier->excluded &&
		strcmp(now->exclude_tables, then->exclude_tables) == 0)
		for (KnownKind kind = KNOWN_TABLES; kind <= KNOWN_SCHEMAS; kind++)
			table_set_import(rules->excluded, kind, table_set_export(earlier->excluded, kind));
	if (rules->masks && earlier->masks && strcmp(now->masks, then->masks) == 0)
	{
		mask_set_import(rules->masks, mask_set_export(earlier->masks));
		mask_calls_import(rules->masks, mask_calls_export(earlier->masks));
	}
}

/*
 * Makes what the rules hide under the present names hidden in the unread WAL too,
 * as it is for rules that come as options.  What they show is not followed back.
 */
void
feed_memory_add_present(RuleSet *rules)
{
	ListCell *cell;

	foreach (cell, rules->excluded ? rel_list_tables_with_unlogged() : NIL)
	{
		CHECK_FOR_INTERRUPTS();
		table_set_keep(rules->excluded, rule_lineage(lfirst(cell)));
	}
	if (rules->masks)
		mask_set_hide_by_present_names(rules->masks);
}

/* Warns that a table or a column, which may be NULL, is about to be shown. */
static void
warn_of_lifting(const RelationName *table, const char *column)
{
	ereport(WARNING,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			column ? errmsg("column \"%s\" of table \"%s\" is no longer masked",
							column,
							rel_label(table))
				   : errmsg("table \"%s\" is no longer excluded", rel_label(table)),
			errdetail("The feed hid it because of a name or parent that it had earlier."),
			errhint("To keep it hidden, give the feed its present name."));
}

/* Warns of those of some columns that a set of masks, which may be NULL, sends as they are. */
static void
warn_of_unmasked(MaskSet *masks, const RelationName *table, const Bitmapset *columns)
{
	Relation relation = rel_open_unlocked(table->relid);
	const TableMatch *match = masks ? mask_match_table(masks, relation) : NULL;

	for (int attnum = -1; (attnum = bms_next_member(columns, attnum)) >= 0;)
	{
		const MaskLine *line = match ? match->columns[attnum - 1].line : NULL;

		if (match == NULL || (line != NULL && !line->hides))
			warn_of_lifting(table, get_attname(table->relid, (AttrNumber) attnum, false));
	}
	RelationClose(relation);
}

/* Warns of what a new version shows that the earlier one hid only from memory, and so unseen. */
void
feed_memory_warn_of_forgotten(RuleSet *rules, RuleSet *earlier)
{
	ListCell *cell;

	foreach (cell, earlier->excluded || earlier->masks ? rel_list_tables() : NIL)
	{
		RelationName *table = lfirst(cell);
		Bitmapset *columns =
			earlier->masks ? mask_match_stuck_columns(earlier->masks, table->relid) : NULL;
		bool was_excluded =
			earlier->excluded && table_set_is_stuck(earlier->excluded, rule_lineage(table));

		CHECK_FOR_INTERRUPTS();
		if ((columns == NULL && !was_excluded) ||
			rule_match_ignoring_wal(rules, table, NULL) == NIL)
			continue;
		if (was_excluded)
			warn_of_lifting(table, NULL);
		else
			warn_of_unmasked(rules->masks, table, columns);
	}
}

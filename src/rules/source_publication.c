/*
 * source_publication.c
 *		Publications as a rule source.
 *
 * Each publication that covers a table proposes a name for it: its own, or
 * with publish_via_partition_root the highest covered ancestor's.  The highest
 * proposal wins, and the winners supply the filters and the column list.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_publication_rel.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/closest_match.h"
#include "base/compat.h"
#include "base/hash_table.h"
#include "base/side_effect.h"
#include "base/sorted_oids.h"
#include "rules/name_pattern.h"
#include "rules/source_publication.h"

/* A publication with its members. */
typedef struct Definition
{
	Publication *publication;
	List *tables; /* OIDs, sorted */
	List *schemas;
} Definition;

typedef struct Entry
{
	const char *name;
	Definition *definition; /* NULL while there is no such publication */
	bool absence_reported;
} Entry;

struct PublicationSet
{
	int count;
	Entry *entries;
	bool like_pgoutput; /* whose clients know its warning of a missing publication */
	MemoryContext context;
	MemoryContext definitions;
};

typedef struct Proposal
{
	const Definition *definition;
	RelationName *table;
	int level; /* in the lineage */
	bool listed;
} Proposal;

/* Raises the error for a publication that does not exist. */
static void
refuse_unknown(const char *name)
{
	ClosestMatch closest = {.given = name};
	Relation catalog = table_open(PublicationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		closest_match_consider(&closest,
							   pstrdup(NameStr(((Form_pg_publication) GETSTRUCT(tuple))->pubname)));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("publication \"%s\" does not exist", name),
			closest.nearest
				? errhint("Perhaps you meant \"%s\". %s", closest.nearest, MISSING_OK_HINT)
				: errhint("Create it with CREATE PUBLICATION. %s", MISSING_OK_HINT));
}

/* Reads a publication, or returns NULL if there is none of that name. */
static Definition *
load_definition(const char *name)
{
	Publication *publication = GetPublicationByName(name, true);
	Definition *definition;

	if (publication == NULL)
		return NULL;
	definition = palloc(sizeof(Definition));
	definition->publication = publication;
	definition->tables =
		sorted_oids(GetPublicationRelations(publication->oid, PUBLICATION_PART_ROOT));
	definition->schemas = GetPublicationSchemas(publication->oid);
	return definition;
}

/* Does the publication name the table itself? */
static bool
lists_table(const Definition *definition, const RelationName *table)
{
	return sorted_oids_contain(definition->tables, table->relid);
}

/* Does it cover all tables, or all of that schema? */
static bool
covers_wholesale(const Definition *definition, const RelationName *table)
{
	return definition->publication->alltables ||
		   list_member_oid(definition->schemas, table->namespace);
}

/* Returns NULL if the publication does not cover the table. */
static Proposal *
propose(const Definition *definition, const Lineage *lineage)
{
	/* Inheritance children are members in their own right or not at all. */
	int levels = lineage->table->is_partition ? list_length(lineage->members) : 1;
	bool via_root = definition->publication->pubviaroot;
	Proposal *proposal;
	bool listed = false;
	int highest = -1;

	if (lineage->table->kind == RELKIND_PARTITIONED_TABLE && !via_root)
		return NULL;
	for (int level = 0; level < levels; level++)
	{
		RelationName *member = list_nth(lineage->members, level);
		bool lists_member = lists_table(definition, member);

		listed |= lists_member;
		if (lists_member || covers_wholesale(definition, member))
			highest = level;
	}
	if (highest < 0)
		return NULL;

	proposal = palloc(sizeof(Proposal));
	proposal->definition = definition;
	proposal->level = via_root ? highest : 0;
	proposal->table = list_nth(lineage->members, proposal->level);
	proposal->listed = listed;
	return proposal;
}

/* Reads the publications as of the current snapshot.  An error leaves the set as it was. */
void
publication_set_reload(PublicationSet *set)
{
	MemoryContext fresh = AllocSetContextCreate(CurrentMemoryContext,
												"filterdecode publications",
												ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(fresh);
	Definition **definitions = palloc(set->count * sizeof(Definition *));

	for (int i = 0; i < set->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		definitions[i] = load_definition(set->entries[i].name);
	}
	MemoryContextSwitchTo(previous);

	for (int i = 0; i < set->count; i++)
		set->entries[i].definition = definitions[i];
	if (set->definitions != NULL)
		MemoryContextDelete(set->definitions);
	MemoryContextSetParent(fresh, set->context);
	set->definitions = fresh;
}

/* A new list of the names that have a publication. */
List *
publication_set_present(const PublicationSet *set)
{
	List *names = NIL;

	for (int i = 0; i < set->count; i++)
		if (set->entries[i].definition != NULL)
			names = lappend(names, unconstify(char *, set->entries[i].name));
	return names;
}

/* Drops the repeats from a list of names, which would be reported twice. */
static List *
without_repeats(List *names)
{
	HTAB *seen =
		hash_table_create_for_strings("filterdecode publication names", NAMEDATALEN, NAMEDATALEN);
	List *distinct = NIL;
	ListCell *cell;

	foreach (cell, names)
	{
		bool found;

		(void) hash_search(seen, lfirst(cell), HASH_ENTER, &found);
		if (!found)
			distinct = lappend(distinct, lfirst(cell));
	}
	hash_destroy(seen);
	return distinct;
}

/* Parses the option, and reads its publications. */
PublicationSet *
publication_set_create(const char *text, const Options *options)
{
	bool like_pgoutput = options->features & FORMAT_TOLERATES_MISSING_PUBLICATION;
	List *names = without_repeats(identifier_list_parse("publications", text));
	PublicationSet *set = palloc0(sizeof(PublicationSet));

	set->context = CurrentMemoryContext;
	set->like_pgoutput = like_pgoutput;
	set->count = list_length(names);
	set->entries = palloc0(set->count * sizeof(Entry));
	for (int i = 0; i < set->count; i++)
		set->entries[i].name = list_nth(names, i);
	publication_set_reload(set);

	for (int i = 0; i < set->count; i++)
	{
		Entry *entry = &set->entries[i];

		if (entry->definition != NULL || options->is_stored)
			continue;
		if (!options->missing_ok && !like_pgoutput)
			refuse_unknown(entry->name);
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("publication \"%s\" does not exist", entry->name),
				errdetail("It streams nothing until it is created."),
				errhint("Check its spelling, or create it."));
	}
	return set;
}

/* OIDs of the tables that the publications list one by one. */
List *
publication_set_listed_tables(const PublicationSet *set)
{
	List *relids = NIL;

	for (int i = 0; i < set->count; i++)
		if (set->entries[i].definition != NULL)
			relids = list_concat(relids, set->entries[i].definition->tables);
	return relids;
}

/* Do they cover nothing but those, and their partitions? */
bool
publication_set_only_lists(const PublicationSet *set)
{
	for (int i = 0; i < set->count; i++)
	{
		const Definition *definition = set->entries[i].definition;

		if (definition != NULL &&
			(definition->publication->alltables || definition->schemas != NIL))
			return false;
	}
	return true;
}

/* The ACTION_BITs of the proposal's publication. */
static int
published_actions(const Proposal *proposal)
{
	const PublicationActions *actions = &proposal->definition->publication->pubactions;

	return (actions->pubinsert ? ACTION_BIT(ACTION_INSERT) : 0) |
		   (actions->pubupdate ? ACTION_BIT(ACTION_UPDATE) : 0) |
		   (actions->pubdelete ? ACTION_BIT(ACTION_DELETE) : 0) |
		   (actions->pubtruncate ? ACTION_BIT(ACTION_TRUNCATE) : 0);
}

/* Warns, once for each, that a change has come while a publication does not exist. */
void
publication_set_warn_of_absent(PublicationSet *set)
{
	for (int i = 0; i < set->count; i++)
	{
		Entry *entry = &set->entries[i];

		if (entry->definition != NULL || entry->absence_reported)
			continue;
		side_effect_check();
		entry->absence_reported = true;
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				set->like_pgoutput
					? errmsg("skipped loading publication \"%s\"", entry->name)
					: errmsg("publication \"%s\" does not exist at this point in the stream",
							 entry->name),
				errdetail("Changes made while it did not exist are not part of it."),
				errhint("If the copy needs them, run filterdecode.resync()."));
	}
}

/* Returns NULL if no publication covers the table. */
Coverage *
publication_cover(const PublicationSet *set, const Lineage *lineage)
{
	Coverage *coverage = palloc0(sizeof(Coverage));
	int highest = -1;

	for (int i = 0; i < set->count; i++)
	{
		const Entry *entry = &set->entries[i];
		Proposal *proposal = entry->definition ? propose(entry->definition, lineage) : NULL;

		if (proposal == NULL)
			continue;
		coverage->proposals = lappend(coverage->proposals, proposal);
		coverage->actions |= published_actions(proposal);
		coverage->listed |= proposal->listed;
		if (proposal->level > highest)
		{
			highest = proposal->level;
			coverage->named = proposal->table;
		}
	}
	return coverage->proposals != NIL ? coverage : NULL;
}

/* Appends text that is equal for two partitions only if they are published alike. */
void
publication_append_key(StringInfo key, const Coverage *coverage)
{
	ListCell *cell;

	foreach (cell, coverage->proposals)
	{
		const Proposal *proposal = lfirst(cell);
		bool is_anonymous =
			proposal->level == 0 && !lists_table(proposal->definition, proposal->table);

		appendStringInfo(key,
						 "p%u:%u",
						 proposal->definition->publication->oid,
						 is_anonymous ? InvalidOid : proposal->table->relid);
	}
	if (coverage->within != NULL)
	{
		appendStringInfoChar(key, '&');
		publication_append_key(key, coverage->within);
	}
}

/* A copy of the proposal's filter or column list from the catalog, or NULL. */
static struct varlena *
fetch_restriction(const Proposal *proposal, AttrNumber attnum)
{
	HeapTuple tuple = SearchSysCache2(PUBLICATIONRELMAP,
									  ObjectIdGetDatum(proposal->table->relid),
									  ObjectIdGetDatum(proposal->definition->publication->oid));
	struct varlena *copy = NULL;
	Datum value;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	value = SysCacheGetAttr(PUBLICATIONRELMAP, tuple, attnum, &isnull);
	if (!isnull)
		copy = PG_DETOAST_DATUM_COPY(value);
	ReleaseSysCache(tuple);
	return copy;
}

/* The proposals whose publications send an action. */
static List *
proposals_for_action(const Coverage *coverage, Action action, bool winners_only)
{
	List *proposals = NIL;
	ListCell *cell;

	foreach (cell, coverage->proposals)
	{
		Proposal *proposal = lfirst(cell);

		if ((published_actions(proposal) & ACTION_BIT(action)) &&
			(!winners_only || proposal->table == coverage->named))
			proposals = lappend(proposals, proposal);
	}
	return proposals;
}

/* The filter of one set's publications, or NULL. */
static Expr *
own_filter(const Coverage *coverage, Action action, Relation leaf)
{
	List *proposals = proposals_for_action(coverage, action, true);
	List *filters = NIL;
	ListCell *cell;

	/* An action that only losers publish must not escape their filters. */
	if (proposals == NIL)
		proposals = proposals_for_action(coverage, action, false);

	foreach (cell, proposals)
	{
		Proposal *proposal = lfirst(cell);
		text *stored = fetch_restriction(proposal, Anum_pg_publication_rel_prqual);

		if (stored == NULL || covers_wholesale(proposal->definition, proposal->table))
			return NULL;
		filters = lappend(filters,
						  expr_map_to_leaf(stringToNode(text_to_cstring(stored)),
										   proposal->table->relid,
										   leaf));
	}
	if (filters == NIL)
		return NULL;
	return list_length(filters) == 1 ? linitial(filters) : make_orclause(filters);
}

/* Returns NULL if every row is published. */
Expr *
publication_filter(const Coverage *coverage, Action action, Relation leaf)
{
	Expr *outer = coverage->within ? publication_filter(coverage->within, action, leaf) : NULL;

	return (Expr *) make_and_qual((Node *) outer, (Node *) own_filter(coverage, action, leaf));
}

/* The attnums, in the named table, that the proposal's publication sends. */
static Bitmapset *
proposed_columns(const Proposal *proposal, TupleDesc desc)
{
	struct varlena *stored = fetch_restriction(proposal, Anum_pg_publication_rel_prattrs);
	bool with_generated = compat_publishes_generated(proposal->definition->publication);
	Bitmapset *columns = NULL;

	if (stored != NULL)
		return pub_collist_to_bitmapset(NULL, PointerGetDatum(stored), CurrentMemoryContext);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (!column->attisdropped &&
			(!column->attgenerated || (with_generated && !compat_column_is_virtual(column))))
			columns = bms_add_member(columns, column->attnum);
	}
	return columns;
}

/* The numbers, in the leaf, of the columns that are published. */
Bitmapset *
publication_columns(const Coverage *coverage, Relation leaf)
{
	Relation named = rel_open_unlocked(coverage->named->relid);
	const Proposal *first = NULL;
	Bitmapset *columns = NULL;
	List *references = NIL;
	ListCell *cell;

	foreach (cell, coverage->proposals)
	{
		const Proposal *proposal = lfirst(cell);
		Bitmapset *proposed;

		if (proposal->table != coverage->named)
			continue;
		proposed = proposed_columns(proposal, RelationGetDescr(named));
		if (first != NULL && !bms_equal(proposed, columns))
			ereport(
				ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"publications \"%s\" and \"%s\" have different column lists for table \"%s\"",
					first->definition->publication->name,
					proposal->definition->publication->name,
					rel_label(coverage->named)),
				errhint("Make them publish the same columns, or stream only one of them."));
		first = proposal;
		columns = proposed;
	}

	for (int attnum = -1; (attnum = bms_next_member(columns, attnum)) >= 0;)
		references = lappend(references, expr_column_var(named, (AttrNumber) attnum));
	RelationClose(named);
	columns =
		expr_input_columns(expr_map_to_leaf((Expr *) references, coverage->named->relid, leaf));
	return coverage->within ? bms_intersect(columns, publication_columns(coverage->within, leaf))
							: columns;
}

/*
 * source_view.c
 *		The "views" option as a rule source.
 *
 * Names are looked up as of each change, so a view that takes over a name also
 * takes over its place in the stream.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "base/try_catch.h"
#include "rules/name_pattern.h"
#include "rules/source_view.h"

/* Room for two quoted names in which every character is doubled. */
#define VIEW_NAME_SIZE (4 * NAMEDATALEN + 8)

typedef struct NamedView
{
	char name[VIEW_NAME_SIZE];
	View *view; /* NULL if it is unusable */
	const char *fault; /* why */
} NamedView;

typedef struct TableViews
{
	Oid relid;
	List *views;
} TableViews;

/* The views as of one moment. */
typedef struct Reading
{
	MemoryContext context;
	HTAB *by_name;
	HTAB *by_table;
	List *views;
} Reading;

struct ViewSet
{
	MemoryContext context;
	List *exact; /* NamePatterns */
	List *wildcards;
	Reading *reading;
	HTAB *unwarned; /* TableViews of names at start, until found absent */
};

typedef struct Attempt
{
	const RelationName *relation;
	View *view;
} Attempt;

static HTAB *
create_table_index(void)
{
	HASHCTL control = {.keysize = sizeof(Oid),
					   .entrysize = sizeof(TableViews),
					   .hcxt = CurrentMemoryContext};

	return hash_create("filterdecode views by table",
					   16,
					   &control,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static void
index_by_table(HTAB *index, Oid relid, void *item)
{
	bool found;
	TableViews *entry = hash_search(index, &relid, HASH_ENTER, &found);

	entry->views = lappend(found ? entry->views : NIL, item);
}

static bool
matches_any(List *patterns, const RelationName *relation)
{
	ListCell *cell;

	foreach (cell, patterns)
		if (name_pattern_matches(lfirst(cell), relation))
			return true;
	return false;
}

/* RelationNames of the views that the option names now. */
static List *
find_views(const ViewSet *set)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, set->exact)
	{
		NamePattern *pattern = lfirst(cell);
		RelationName *relation = rel_lookup_by_name(name_pattern_schema(pattern), pattern->name);

		if (relation != NULL && relation->kind == RELKIND_VIEW)
			found = lappend(found, relation);
	}
	foreach (cell, set->wildcards != NIL ? rel_list_views() : NIL)
	{
		CHECK_FOR_INTERRUPTS();
		if (matches_any(set->wildcards, lfirst(cell)))
			found = lappend(found, lfirst(cell));
	}
	return found;
}

static void
attempt_read(void *arg)
{
	Attempt *attempt = arg;

	attempt->view = view_read(attempt->relation);
}

static void
add_view(Reading *reading, const RelationName *relation, bool strict)
{
	Attempt attempt = {relation};
	bool found;
	NamedView *entry = hash_search(reading->by_name, rel_quoted_name(relation), HASH_ENTER, &found);
	ErrorData *error;

	if (found)
		return;
	error =
		try_catch(attempt_read, &attempt, CATCH_SERVER_ERRORS | (strict ? 0 : CATCH_IN_SUBXACT));
	if (error != NULL && strict)
		ReThrowError(error);

	entry->view = attempt.view;
	entry->fault = error ? error->message : NULL;
	if (entry->view != NULL)
	{
		reading->views = lappend(reading->views, entry->view);
		index_by_table(reading->by_table, entry->view->table->relid, entry->view);
	}
}

/* With "strict", an unusable view is an error. */
static Reading *
read_views(List *relations, bool strict)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode views", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	HASHCTL control = {.keysize = VIEW_NAME_SIZE, .entrysize = sizeof(NamedView), .hcxt = context};
	Reading *reading = palloc0(sizeof(Reading));
	ListCell *cell;

	reading->context = context;
	reading->by_name = hash_create("filterdecode views by name",
								   16,
								   &control,
								   HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	reading->by_table = create_table_index();
	foreach (cell, relations)
	{
		CHECK_FOR_INTERRUPTS();
		add_view(reading, lfirst(cell), strict);
	}
	MemoryContextSwitchTo(previous);
	return reading;
}

static void
require_match(const NamePattern *pattern, List *found)
{
	RelationName *relation;
	ListCell *cell;

	if (name_pattern_has_wildcard(pattern))
	{
		foreach (cell, found)
			if (name_pattern_matches(pattern, lfirst(cell)))
				return;
	}
	else if ((relation = rel_lookup_by_name(name_pattern_schema(pattern), pattern->name)) != NULL)
	{
		if (relation->kind == RELKIND_VIEW)
			return;
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a view", rel_label(relation)),
				errhint("Name a table in option \"tables\" or \"query\"."));
	}
	name_pattern_report_unmatched(ERROR,
								  "views",
								  "view",
								  pattern,
								  name_pattern_near_miss(pattern, rel_list_views()));
}

ViewSet *
view_set_create(const char *text)
{
	ViewSet *set = palloc0(sizeof(ViewSet));
	List *patterns = name_patterns_parse("views", text);
	List *found;
	ListCell *cell;

	set->context = CurrentMemoryContext;
	foreach (cell, patterns)
	{
		if (name_pattern_has_wildcard(lfirst(cell)))
			set->wildcards = lappend(set->wildcards, lfirst(cell));
		else
			set->exact = lappend(set->exact, lfirst(cell));
	}

	found = find_views(set);
	rule_check_count(list_length(found));
	foreach (cell, patterns)
		require_match(lfirst(cell), found);
	set->reading = read_views(found, true);

	set->unwarned = create_table_index();
	foreach (cell, set->reading->views)
	{
		View *view = lfirst(cell);

		index_by_table(set->unwarned, view->table->relid, pstrdup(view->name));
	}
	return set;
}

int
view_set_count(const ViewSet *set)
{
	return list_length(set->reading->views);
}

/* OIDs of the tables that the views read. */
List *
view_set_tables(const ViewSet *set)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, set->reading->views)
		relids = lappend_oid(relids, ((View *) lfirst(cell))->table->relid);
	return relids;
}

/* Raises an error if a view that the option names outright has been dropped. */
void
view_set_require_still_there(const ViewSet *set)
{
	ListCell *cell;

	foreach (cell, set->wildcards == NIL ? set->reading->views : NIL)
		rel_require_exists(((View *) lfirst(cell))->oid);
}

/* The usable Views; they last until the next reload. */
List *
view_set_all(const ViewSet *set)
{
	return set->reading->views;
}

static NamedView *
find_by_name(const Reading *reading, const char *name)
{
	return hash_search(reading->by_name, name, HASH_FIND, NULL);
}

bool
view_set_has(const ViewSet *set, const char *name)
{
	const NamedView *entry = find_by_name(set->reading, name);

	return entry != NULL && entry->view != NULL;
}

/* Returns NULL if the view still serves its table. */
static LostRule *
loss_of(const View *before, const NamedView *after)
{
	RelationName *table;
	LostRule *lost;

	if (after != NULL && after->view != NULL && after->view->table->relid == before->table->relid)
		return NULL;

	lost = palloc(sizeof(LostRule));
	table = rel_lookup(before->table->relid);
	if (table == NULL)
	{
		/* The old reading is about to be freed. */
		table = palloc(sizeof(RelationName));
		*table = *before->table;
		table->schema = pstrdup(table->schema);
		table->name = pstrdup(table->name);
	}
	lost->table = table;
	lost->view_name = pstrdup(before->name);
	if (after == NULL)
		lost->reason = psprintf("view %s was dropped or renamed", before->name);
	else if (after->view == NULL)
		lost->reason = psprintf("view %s is unusable: %s", before->name, after->fault);
	else
		lost->reason = psprintf("view %s now reads another table", before->name);
	return lost;
}

/* A view that never was usable has no table to be reported stale. */
static void
warn_of_new_faults(const Reading *before, const Reading *after)
{
	HASH_SEQ_STATUS scan;
	NamedView *entry;

	hash_seq_init(&scan, after->by_name);
	while ((entry = hash_seq_search(&scan)) != NULL)
		if (entry->view == NULL && find_by_name(before, entry->name) == NULL)
			ereport(WARNING,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("view %s is unusable: %s", entry->name, entry->fault),
					errdetail("It streams nothing until it is valid."),
					errhint("Correct the view, and then run filterdecode.resync()."));
}

/*
 * Reads the views as of the current snapshot, and returns LostRules for those
 * that no longer serve their tables.  An error leaves the set as it was.
 */
List *
view_set_reload(ViewSet *set)
{
	Reading *fresh = read_views(find_views(set), false);
	List *lost = NIL;
	ListCell *cell;

	foreach (cell, set->reading->views)
	{
		View *before = lfirst(cell);
		LostRule *loss = loss_of(before, find_by_name(fresh, before->name));

		if (loss != NULL)
			lost = lappend(lost, loss);
	}
	warn_of_new_faults(set->reading, fresh);

	MemoryContextDelete(set->reading->context);
	MemoryContextSetParent(fresh->context, set->context);
	set->reading = fresh;
	return lost;
}

/* Is this a view that a reload would add? */
bool
view_set_would_include(const ViewSet *set, Oid relid)
{
	RelationName *relation = rel_lookup(relid);

	return relation != NULL && relation->kind == RELKIND_VIEW &&
		   (matches_any(set->wildcards, relation) || matches_any(set->exact, relation));
}

static void
warn_of_absent_views(ViewSet *set, Oid relid)
{
	TableViews *expected = hash_search(set->unwarned, &relid, HASH_FIND, NULL);
	ListCell *cell;

	if (expected == NULL)
		return;
	foreach (cell, expected->views)
	{
		const char *name = lfirst(cell);
		NamedView *entry = find_by_name(set->reading, name);

		if (entry != NULL && entry->view != NULL)
			continue;
		expected->views = foreach_delete_current(expected->views, cell);
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				entry ? errmsg("view %s is unusable at this point in the stream: %s",
							   name,
							   entry->fault)
					  : errmsg("view %s does not exist at this point in the stream", name),
				errdetail("Changes made meanwhile are not part of it."),
				errhint("If the copy needs them, run filterdecode.resync()."));
	}
}

/* The Views that read the table; they last until the next reload. */
List *
view_set_on_table(ViewSet *set, Oid relid)
{
	TableViews *entry = hash_search(set->reading->by_table, &relid, HASH_FIND, NULL);

	warn_of_absent_views(set, relid);
	return entry ? entry->views : NIL;
}

/*
 * send_ddl.c
 *		Turns what DDL has done to the copies into events.
 *
 * One comparison can cover many commands, so its schema events are ordered for a
 * consumer that applies them one by one: no name is given while it is still taken.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/hash_table.h"
#include "pipeline/send_ddl.h"
#include "pipeline/send_linked.h"
#include "pipeline/send_row.h"
#include "pipeline/send_type.h"

/* The names by which a consumer knows a copy. */
typedef struct CopyName
{
	const char *view_name; /* see CopyKey */
	NameData schema;
	NameData table;
} CopyName;

typedef struct NameEntry
{
	CopyName name;
	CopyChange *change; /* in send_ddl_schemas(), the rename that has yet to give the name up */
	Notice *notice; /* in send_ddl_notices(), the one for this name */
} NameEntry;

/* The copies of one leaf that its rewrite's rows are for. */
typedef struct Reload
{
	Oid leaf;
	List *copies;
} Reload;

/* Finds, enters or removes a name. */
static NameEntry *
search_name(HTAB *names, const CopyChange *change, const char *schema, const char *table,
			HASHACTION action, bool *found)
{
	CopyName name = {change->copy->key.view_name};

	namestrcpy(&name.schema, schema);
	namestrcpy(&name.table, table);
	return hash_search(names, &name, action, found);
}

/* Sends one schema event, after the types that it needs. */
static void
send_schema(OutputState *output, CopyChange *change, const SchemaChange *schema)
{
	for (int i = 0; i < schema->ncolumns; i++)
		send_type(output, schema->columns[i].type, NIL);
	output_ensure_begun(output);
	if (output->format->schema_change(output->formatter, schema) || change->is_reloaded ||
		change->stale != NULL)
		return;
	change->stale = palloc(sizeof(Notice));
	*change->stale = (Notice){NOTICE_STALE,
							  .cause = STALE_DEFAULT,
							  .reason = "the value of a new column cannot be encoded"};
}

/* Sends a change under a temporary name, and leaves in it only the rename from there. */
static void
send_to_temporary_name(OutputState *output, CopyChange *change)
{
	SchemaChange *schema = change->schema;
	SchemaChange first = *schema;

	first.table = psprintf("filterdecode_swap_%u", change->copy->key.named);
	send_schema(output, change, &first);
	schema->old_schema = first.schema;
	schema->old_table = first.table;
	for (int i = 0; i < schema->ncolumns; i++)
		schema->columns[i].was = schema->columns[i].name;
}

/*
 * Sends a rename, after the chain of those that must first give up the names which
 * it and they need.  If that leads back to this one, it steps aside.
 */
static void
send_rename(OutputState *output, HTAB *taken, CopyChange *change)
{
	List *chain = NIL;

	for (CopyChange *link = change; link != NULL;)
	{
		const SchemaChange *schema = link->schema;
		NameEntry *holder =
			search_name(taken, link, schema->schema, schema->table, HASH_FIND, NULL);

		chain = lappend(chain, link);
		link = holder ? holder->change : NULL;
		if (link == change)
			break;
	}

	for (int i = 0; i < list_length(chain); i++)
	{
		const CopyChange *link = list_nth(chain, i);

		(void) search_name(taken,
						   link,
						   link->schema->old_schema,
						   link->schema->old_table,
						   HASH_REMOVE,
						   NULL);
	}
	if (strcmp(((CopyChange *) llast(chain))->schema->table, change->schema->old_table) == 0 &&
		strcmp(((CopyChange *) llast(chain))->schema->schema, change->schema->old_schema) == 0)
		send_to_temporary_name(output, change);
	for (int i = list_length(chain) - 1; i >= 0; i--)
		send_schema(output, list_nth(chain, i), ((CopyChange *) list_nth(chain, i))->schema);
}

/* Sends the events of the copies that are renamed. */
static void
send_renames(OutputState *output, List *changes)
{
	HTAB *taken = hash_table_create("filterdecode taken names", CopyName, NameEntry);
	List *renames = NIL;
	ListCell *cell;

	foreach (cell, changes)
	{
		CopyChange *change = lfirst(cell);

		if (change->schema->old_table == NULL)
			continue;
		search_name(taken,
					change,
					change->schema->old_schema,
					change->schema->old_table,
					HASH_ENTER,
					NULL)
			->change = change;
		renames = lappend(renames, change);
	}
	foreach (cell, renames)
	{
		CopyChange *change = lfirst(cell);

		if (search_name(taken,
						change,
						change->schema->old_schema,
						change->schema->old_table,
						HASH_FIND,
						NULL) != NULL)
			send_rename(output, taken, change);
	}
}

/* Orders CopyChanges so that a partition is dropped before its parent, and else comes after it. */
static int
compare_depths(const ListCell *left, const ListCell *right)
{
	const CopyChange *a = lfirst(left);
	const CopyChange *b = lfirst(right);
	int order = (b->schema->kind == SCHEMA_DROPPED) - (a->schema->kind == SCHEMA_DROPPED);

	if (order == 0)
		order = a->schema->kind == SCHEMA_DROPPED ? b->depth - a->depth : a->depth - b->depth;
	return order != 0 ? order : a->position - b->position;
}

/* Sends the type and schema events.  A copy whose event falls short is marked stale. */
void
send_ddl_schemas(OutputState *output, List *changes, List *changed_types)
{
	List *described = NIL;
	List *schemas = NIL;
	ListCell *cell;

	foreach (cell, changed_types)
		send_type(output, ((TypeDescription *) lfirst(cell))->oid, changed_types);

	foreach (cell, changes)
		if (((CopyChange *) lfirst(cell))->schema != NULL)
			described = lappend(described, lfirst(cell));
	foreach (cell, described)
		schemas = lappend(schemas, ((CopyChange *) lfirst(cell))->schema);
	stats_schema_changes(output->stats, schemas);
	list_sort(described, compare_depths);
	foreach (cell, described)
	{
		CopyChange *change = lfirst(cell);

		if (change->schema->kind == SCHEMA_DROPPED)
			send_schema(output, change, change->schema);
	}
	send_renames(output, described);
	foreach (cell, described)
	{
		CopyChange *change = lfirst(cell);

		if (change->schema->kind != SCHEMA_DROPPED && change->schema->old_table == NULL)
			send_schema(output, change, change->schema);
	}
}

/* The rules of a plan that stand for some of a list of Copies. */
static List *
rules_for_copies(const TablePlan *plan, List *copies)
{
	List *rules = NIL;
	ListCell *cell;

	for (int i = 0; i < plan->nrules; i++)
		foreach (cell, copies)
		{
			const CopyKey *key = &((Copy *) lfirst(cell))->key;
			const Shape *shape = &plan->rules[i]->shape;

			if (key->named == shape->relid && strcmp(key->view_name ? key->view_name : "",
													 shape->view_name ? shape->view_name : "") == 0)
				rules = lappend(rules, plan->rules[i]);
		}
	return rules;
}

/* Sends the rows of a leaf's rewrite. */
static void
send_rewritten_rows(OutputState *output, const TablePlan *plan, const Reload *reload, DdlTxn *txn,
					ProgressCallback progress, void *arg)
{
	const Rewrite *rewrite = ddl_txn_table(txn, reload->leaf)->rewrite;
	bool by_all_rules = list_length(reload->copies) == plan->nrules;
	List *rules = by_all_rules ? NIL : rules_for_copies(plan, reload->copies);
	MemoryContext previous = MemoryContextSwitchTo(output->env.row_context);
	Change change = {.action = ACTION_INSERT, .resync = true};
	ListCell *cell;

	Assert(previous != output->env.row_context);
	rewrite_spool_seek(txn->spool, rewrite);
	for (int64 i = 0; i < rewrite->nrows; i++)
	{
		change.new_row = ExecStoreHeapTuple(rewrite_spool_take(txn->spool), plan->new_slot, false);
		if (plan->is_linked)
			change.link = send_linked_verdict(output, plan, change.new_row);
		if (by_all_rules)
			send_row(output, plan, &change);
		foreach (cell, rules)
			send_row_by_one_of_many(output, plan, lfirst(cell), &change);
		MemoryContextReset(output->env.row_context);
		progress(arg);
	}
	MemoryContextSwitchTo(previous);
}

/* Ends the staleness of a leaf's tables if every one of their views is reloaded. */
static void
note_reloaded_views(OutputState *output, const TablePlan *plan, const Reload *reload)
{
	for (int i = 0; i < plan->nrules && list_length(reload->copies) == plan->nrules; i++)
		stats_reloaded(output->stats, &plan->rules[i]->shape);
}

/* Sends a truncate for the reloaded copies, and then their rows.  Resets the row context. */
void
send_ddl_reloads(OutputState *output, TablePlanCache *plans, List *changes, DdlTxn *txn,
				 ProgressCallback progress, void *arg)
{
	HTAB *by_leaf = hash_table_create("filterdecode reloads", Oid, Reload);
	Truncation truncation = {.resync = true};
	List *reloads = NIL;
	ListCell *cell;

	foreach (cell, changes)
	{
		const CopyChange *change = lfirst(cell);
		Shape *shape;
		ListCell *leaf;

		if (!change->is_reloaded)
			continue;
		shape = palloc(sizeof(Shape));
		*shape = (Shape){change->copy->key.named,
						 change->names[AFTER]->schema,
						 change->names[AFTER]->name,
						 .view_name = change->copy->key.view_name};
		truncation.shapes = lappend(truncation.shapes, shape);
		if (shape->view_name == NULL)
			stats_reloaded(output->stats, shape);
		foreach (leaf, change->rewritten_leaves)
		{
			bool found;
			Reload *reload = hash_search(by_leaf, &lfirst_oid(leaf), HASH_ENTER, &found);

			reload->copies =
				lappend(found ? reload->copies : NIL, unconstify(Copy *, change->copy));
			if (!found)
				reloads = lappend(reloads, reload);
		}
	}
	if (truncation.shapes == NIL)
		return;

	output_ensure_begun(output);
	output->format->truncate(output->formatter, &truncation);
	foreach (cell, reloads)
		note_reloaded_views(output,
							plan_cache_get(plans, ((Reload *) lfirst(cell))->leaf),
							lfirst(cell));
	foreach (cell, reloads)
		send_rewritten_rows(output,
							plan_cache_get(plans, ((Reload *) lfirst(cell))->leaf),
							lfirst(cell),
							txn,
							progress,
							arg);
}

/* Returns a Notice for each name under which the consumer has, or should have, a stale copy. */
List *
send_ddl_notices(List *changes)
{
	HTAB *seen = hash_table_create("filterdecode stale names", CopyName, NameEntry);
	List *notices = NIL;
	ListCell *cell;

	foreach (cell, changes)
	{
		const CopyChange *change = lfirst(cell);

		/* After a schema event, the consumer no longer has the old name. */
		for (Side side = change->schema ? AFTER : BEFORE; side < NUM_SIDES && change->stale; side++)
		{
			const RelationName *name = change->names[side];
			NameEntry *entry;
			bool found;

			if (name == NULL)
				continue;
			entry = search_name(seen, change, name->schema, name->name, HASH_ENTER, &found);
			if (!found)
			{
				entry->notice = palloc(sizeof(Notice));
				notices = lappend(notices, entry->notice);
			}

			/* If another table brought rows to a dropped one's name, the copy must not just go. */
			if (found && entry->notice->cause != STALE_DROP)
				continue;
			*entry->notice = *change->stale;
			entry->notice->schema = name->schema;
			entry->notice->table = name->name;
			entry->notice->view_name = change->copy->key.view_name;
		}
	}
	return notices;
}

/* Appends copies of such Notices to a list in another context.  They lose any view and route. */
List *
send_ddl_copy_notices(List *copies, List *notices, MemoryContext context)
{
	MemoryContext previous = MemoryContextSwitchTo(context);
	ListCell *cell;

	foreach (cell, notices)
	{
		const Notice *notice = lfirst(cell);
		Notice *copy = palloc(sizeof(Notice));

		*copy = (Notice){NOTICE_STALE,
						 pstrdup(notice->schema),
						 pstrdup(notice->table),
						 .cause = notice->cause,
						 .reason = pstrdup(notice->reason),
						 .where = notice->where ? pstrdup(notice->where) : NULL};
		copies = lappend(copies, copy);
	}
	MemoryContextSwitchTo(previous);
	return copies;
}

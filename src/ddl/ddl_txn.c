/*
 * ddl_txn.c
 *		What has been seen so far of a transaction that DDL may concern.
 *
 * The WAL has no DDL statements, but it has each command's invalidations, which
 * the server executes in their place among the changes.  They say what to look at.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/hash_table.h"
#include "ddl/ddl_txn.h"
#include "lookup/invalidation.h"

/* Creates a transaction's state, in a memory context of its own. */
DdlTxn *
ddl_txn_create(TransactionId xid, MemoryContext parent)
{
	MemoryContext context =
		AllocSetContextCreate(parent, "filterdecode transaction", ALLOCSET_DEFAULT_SIZES);
	DdlTxn *txn = MemoryContextAllocZero(context, sizeof(DdlTxn));

	txn->xid = xid;
	txn->context = context;
	txn->notes.context =
		AllocSetContextCreate(context, "filterdecode DDL notes", ALLOCSET_DEFAULT_SIZES);
	return txn;
}

/* Notes that a command has changed a relation. */
static void
note_relation(DdlNotes *notes, Oid relid, CommandId command)
{
	NotedRelation *relation;
	bool found;

	if (notes->relations == NULL)
		notes->relations = hash_table_create("filterdecode noted relations", Oid, NotedRelation);
	relation = hash_search(notes->relations, &relid, HASH_ENTER, &found);
	if (!found)
		relation->commands = NIL;
	if (relation->commands == NIL || llast_oid(relation->commands) != command)
		relation->commands = lappend_oid(relation->commands, command);
}

/* The ChangedObjects bit for an invalidation in a syscache. */
static int
objects_in_cache(int cache)
{
	switch (cache)
	{
		case TYPENAMENSP:
			return 0;
		case CONSTROID:
			return CHANGED_CONSTRAINTS;
		case FOREIGNSERVEROID:
			return CHANGED_FEEDS;
		case NAMESPACEOID:
			return CHANGED_SCHEMAS;
		case PUBLICATIONOID:
		case PUBLICATIONNAMESPACEMAP:
			return CHANGED_PUBLICATIONS;
		case PUBLICATIONRELMAP:
			return CHANGED_PUBLISHED_TABLES;
		case TSCONFIGMAP:
		case TSDICTOID:
			return CHANGED_TEXT_SEARCH;
		default:
			return CHANGED_OPERATORS;
	}
}

/* Notes an invalidation that has arrived while the snapshot's curcid is "command". */
void
ddl_txn_note(DdlTxn *txn, int cache, uint32 id, CommandId command)
{
	DdlNotes *notes = &txn->notes;
	MemoryContext previous;

	/* Without a command of its own, or for a whole syscache, it is another's. */
	if (command <= txn->compared_at || (id == 0 && cache != RELATION_CACHE))
		return;

	previous = MemoryContextSwitchTo(notes->context);
	if (notes->earliest == 0)
		notes->earliest = command;
	notes->latest = Max(notes->latest, command);
	if (cache == RELATION_CACHE && id == 0)
		notes->changed |= CHANGED_ALL_RELATIONS;
	else if (cache == RELATION_CACHE)
		note_relation(notes, id, command);
	else if (cache == TYPEOID)
		notes->types = lappend_oid(notes->types, id);
	else if (cache == ENUMOID)
		notes->labels = lappend_oid(notes->labels, id);
	else if (cache == PROCOID)
		notes->functions = lappend_oid(notes->functions, id);
	else
		notes->changed |= objects_in_cache(cache);
	MemoryContextSwitchTo(previous);
}

/* Starts afresh once the DDL up to a command has been reported. */
void
ddl_txn_clear_notes(DdlTxn *txn, CommandId compared_at)
{
	MemoryContext context = txn->notes.context;
	ListCell *cell;

	Assert(compared_at >= txn->compared_at);
	foreach (cell, txn->notes.rewritten)
		((TxnTable *) lfirst(cell))->rewrite = NULL;
	if (txn->spool != NULL)
		rewrite_spool_close(txn->spool);
	txn->spool = NULL;
	MemoryContextReset(context);
	txn->notes = (DdlNotes){.context = context};
	txn->compared_at = compared_at;
}

/* Finds or adds a table. */
TxnTable *
ddl_txn_table(DdlTxn *txn, Oid relid)
{
	bool found;

	if (txn->last_table != NULL && txn->last_table->relid == relid)
		return txn->last_table;
	if (txn->tables == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(txn->context);

		txn->tables = hash_table_create("filterdecode transaction's tables", Oid, TxnTable);
		MemoryContextSwitchTo(previous);
	}
	txn->last_table = hash_search(txn->tables, &relid, HASH_ENTER, &found);
	if (!found)
		*txn->last_table = (TxnTable){relid};
	return txn->last_table;
}

/* A new list of all the TxnTables. */
static List *
all_tables(const DdlTxn *txn)
{
	List *tables = NIL;
	HASH_SEQ_STATUS scan;
	TxnTable *table;

	if (txn->tables == NULL)
		return NIL;
	hash_seq_init(&scan, txn->tables);
	while ((table = hash_seq_search(&scan)) != NULL)
		tables = lappend(tables, table);
	return tables;
}

/* OIDs of the tables whose rows or definitions the transaction has changed. */
List *
ddl_txn_touched_tables(const DdlTxn *txn)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, all_tables(txn))
		if (((TxnTable *) lfirst(cell))->touched)
			relids = lappend_oid(relids, ((TxnTable *) lfirst(cell))->relid);
	return relids;
}

/* For when a subtransaction, which may have truncated a table, has aborted. */
void
ddl_txn_forget_emptiness(DdlTxn *txn)
{
	ListCell *cell;

	foreach (cell, all_tables(txn))
		((TxnTable *) lfirst(cell))->empty = false;
}

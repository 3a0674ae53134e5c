/*
 * ddl_txn.h
 *		What has been seen so far of a transaction that DDL may concern.
 */
#ifndef FILTERDECODE_DDL_TXN_H
#define FILTERDECODE_DDL_TXN_H

#include "nodes/pg_list.h"
#include "utils/hsearch.h"

#include "ddl/rewrite_spool.h"

/* The kinds of object, other than those that DdlNotes lists, of which one has changed. */
typedef enum ChangedObjects
{
	CHANGED_OPERATORS = 1 << 0, /* or casts, collations and whatever else expressions use */
	CHANGED_SCHEMAS = 1 << 1,
	CHANGED_PUBLICATIONS = 1 << 2,
	CHANGED_PUBLISHED_TABLES = 1 << 3, /* the tables concerned are noted too */
	CHANGED_ALL_RELATIONS = 1 << 4, /* the server did not list them */
	CHANGED_FEEDS = 1 << 5, /* or other foreign servers */
	CHANGED_CONSTRAINTS = 1 << 6,
	CHANGED_TEXT_SEARCH = 1 << 7,
} ChangedObjects;

/* A relation that the transaction has invalidated. */
typedef struct NotedRelation
{
	Oid relid;
	List *commands; /* for each time, the curcid that sees the change */
} NotedRelation;

/* The transaction's own invalidations since its catalogs were last compared. */
typedef struct DdlNotes
{
	CommandId earliest; /* the curcid that sees the first of them; 0 if there are none */
	CommandId latest; /* the curcid that sees them all; 0 if there are none */
	int changed; /* ChangedObjects */
	HTAB *relations; /* of NotedRelation, or NULL */
	List *types; /* hash values in TYPEOID, as OIDs */
	List *labels; /* likewise in ENUMOID */
	List *functions; /* likewise in PROCOID */
	List *rewritten; /* the TxnTables that have a Rewrite */
	MemoryContext context;
} DdlNotes;

/* What is known of a table's rows. */
typedef struct TxnTable
{
	Oid relid;
	bool touched; /* its rows or its definition changed */
	bool empty; /* it was created or truncated, and has had no row since */
	bool looked_ahead; /* see look_ahead.c */
	Rewrite *rewrite; /* the latest since the last comparison, or NULL */
} TxnTable;

typedef struct DdlTxn
{
	TransactionId xid;
	MemoryContext context;
	CommandId compared_at; /* the curcid up to which its DDL has been reported */
	DdlNotes notes;
	RewriteSpool *spool; /* or NULL */
	HTAB *tables; /* of TxnTable */
	TxnTable *last_table; /* saves a look-up */
} DdlTxn;

extern DdlTxn *ddl_txn_create(TransactionId xid, MemoryContext parent);
extern void ddl_txn_note(DdlTxn *txn, int cache, uint32 id, CommandId command);
extern void ddl_txn_clear_notes(DdlTxn *txn, CommandId compared_at);
extern TxnTable *ddl_txn_table(DdlTxn *txn, Oid relid);
extern List *ddl_txn_touched_tables(const DdlTxn *txn);
extern void ddl_txn_forget_emptiness(DdlTxn *txn);

#endif

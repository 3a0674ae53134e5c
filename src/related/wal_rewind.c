/*
 * wal_rewind.c
 *		Takes the maps back from the present to the change being decoded.
 *
 * The slot keeps the WAL in between.  Of the changes to a key that the stream has
 * yet to see, the first says how it was: an old row gives its parent, and a new row
 * that it was absent.  So it does not matter which of them the scan has seen.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "utils/memutils.h"

#include "base/hash_table.h"
#include "base/wal_change.h"
#include "related/wal_rewind.h"

#define RECORDS_PER_PROGRESS 4096

/* How one key was before a change. */
typedef struct Undo
{
	uint64 order; /* of the changes in the WAL */
	XLogRecPtr lsn;
	ParentMap *map; /* NULL if the record does not say */
	NodeId node;
	NodeId parent; /* or PARENT_NONE, if the key was absent */
	NodeState state;
} Undo;

/* A transaction or subtransaction whose end is yet to be read. */
typedef struct OpenTxn
{
	TransactionId xid;
	List *undos;
} OpenTxn;

/* The state of wal_rewind(). */
typedef struct Rewinder
{
	MapSet *set;
	const Rewind *rewind;
	XLogReaderState *reader;
	WalChange record; /* the heap record in hand */
	const RewindFile *file; /* that it changes */
	HTAB *open; /* of OpenTxn */
	MemoryContext context;
	List *seen; /* Undos of the old rows that the stream has had of the transaction in hand */
	uint64 last_order;
	bool has_failed;
} Rewinder;

/* Copies an Undo into the current memory context. */
static Undo *
copy_undo(const Undo *undo)
{
	return memcpy(palloc(sizeof(Undo)), undo, sizeof(Undo));
}

/* Adds an Undo to the transaction of the record in hand. */
static void
add_undo(Rewinder *rewinder, Undo undo)
{
	MemoryContext previous = MemoryContextSwitchTo(rewinder->context);
	TransactionId xid = XLogRecGetXid(rewinder->reader);
	bool found;
	OpenTxn *txn = hash_search(rewinder->open, &xid, HASH_ENTER, &found);

	undo.order = ++rewinder->last_order;
	undo.lsn = rewinder->reader->ReadRecPtr;
	txn->undos = lappend(found ? txn->undos : NIL, copy_undo(&undo));
	MemoryContextSwitchTo(previous);
}

/* Takes back a transaction's last insert, which ON CONFLICT has found to be a duplicate. */
static void
forget_insert(Rewinder *rewinder)
{
	const RewindFile *file = rewinder->file;
	TransactionId xid = XLogRecGetXid(rewinder->reader);
	OpenTxn *txn = hash_search(rewinder->open, &xid, HASH_FIND, NULL);

	for (int i = 0; i < list_length(file->leaf->as_parent) && txn != NULL && txn->undos != NIL; i++)
	{
		pfree(llast(txn->undos));
		txn->undos = list_delete_last(txn->undos);
	}
}

/* Notes how to undo a change in one map.  An insert always gives one Undo. */
static void
read_change(Rewinder *rewinder, const ParentLeaf *leaf, Change change)
{
	bool has_old_row =
		change.action == ACTION_INSERT || rewinder->record.old_is_whole ||
		(rewinder->file->keeps_identity_index && parent_leaf_logs(leaf, &change, leaf->inputs));

	if (!has_old_row || change_lacks_any(&change, leaf->key.inputs))
	{
		add_undo(rewinder, (Undo){.map = NULL});
		return;
	}
	if (change.action == ACTION_UPDATE && change.old_row == NULL)
		return;
	if (change.old_row != NULL)
		add_undo(rewinder,
				 (Undo){.map = leaf->map,
						.node = parent_leaf_node(leaf, change.old_row),
						.parent = parent_leaf_parent(leaf, change.old_row),
						.state = NODE_LIVE});
	if (change.new_row != NULL)
		add_undo(rewinder,
				 (Undo){.map = leaf->map,
						.node = parent_leaf_node(leaf, change.new_row),
						.state = NODE_ABSENT});
}

/* Does so in each map that the row is in; a WalRowTest that always passes. */
static bool
read_row(void *arg, Action action, HeapTuple old_row, HeapTuple new_row)
{
	Rewinder *rewinder = arg;
	ListCell *cell;

	foreach (cell, rewinder->file->leaf->as_parent)
		read_change(rewinder,
					lfirst(cell),
					parent_leaf_change(lfirst(cell), action, old_row, new_row));
	return true;
}

/* Notes how to undo the heap record in hand, if it changes a parent. */
static void
note_undo(Rewinder *rewinder)
{
	const WalChange *record = &rewinder->record;
	MemoryContext previous;
	CompatFile name;

	XLogRecGetBlockTag(rewinder->reader, 0, &name, NULL, NULL);
	rewinder->file = hash_search(rewinder->rewind->files, &name, HASH_FIND, NULL);
	if (rewinder->file == NULL || record->kind == WAL_SPECULATIVE_CONFIRM)
		return;

	previous = MemoryContextSwitchTo(rewinder->set->row_context);
	if (record->kind == WAL_SPECULATIVE_ABORT)
		forget_insert(rewinder);
	else if (!wal_change_all_rows(rewinder->reader, record, read_row, rewinder))
		add_undo(rewinder, (Undo){.map = NULL});
	MemoryContextSwitchTo(previous);
	MemoryContextReset(rewinder->set->row_context);
}

/* Removes a transaction and its subtransactions from the open ones, and returns their Undos. */
static List *
take_undos(Rewinder *rewinder, TransactionId prepared, const TransactionId *subxids, int nsubxids)
{
	TransactionId top = TransactionIdIsValid(prepared) ? prepared : XLogRecGetXid(rewinder->reader);
	List *undos = NIL;

	for (int i = -1; i < nsubxids; i++)
	{
		OpenTxn *txn = hash_search(rewinder->open, i < 0 ? &top : &subxids[i], HASH_REMOVE, NULL);

		if (txn == NULL)
			continue;
		undos = list_concat(undos, txn->undos);
		list_free(txn->undos);
	}
	return undos;
}

/* Orders Undos as their changes were, for list_sort(). */
static int
compare_undos(const ListCell *left, const ListCell *right)
{
	uint64 a = ((const Undo *) lfirst(left))->order;
	uint64 b = ((const Undo *) lfirst(right))->order;

	return (a > b) - (a < b);
}

/* Applies those Undos of the commit in hand whose changes the stream has yet to see. */
static void
apply_undos(Rewinder *rewinder, List *undos)
{
	const Rewind *rewind = rewinder->rewind;
	XLogRecPtr commit = rewinder->reader->ReadRecPtr;
	ListCell *cell;

	list_sort(undos, compare_undos);
	foreach (cell, commit >= rewind->commit ? undos : NIL)
	{
		const Undo *undo = lfirst(cell);

		if (commit == rewind->commit && undo->lsn < rewind->change)
		{
			if (undo->state == NODE_LIVE && undo->node != NO_NODE)
				rewinder->seen = lappend(rewinder->seen, copy_undo(undo));
		}
		else if (undo->map == NULL)
			rewinder->has_failed = true;
		else if (undo->node != NO_NODE && !key_map_node(undo->map->keys, undo->node)->is_rewound)
		{
			parent_map_load(undo->map, undo->node, undo->state, undo->parent);
			key_map_node(undo->map->keys, undo->node)->is_rewound = true;
		}
	}
}

/* Deals with the record in hand if it ends a transaction. */
static void
read_transaction_end(Rewinder *rewinder)
{
	uint8 info = XLogRecGetInfo(rewinder->reader);
	uint8 kind = info & XLOG_XACT_OPMASK;
	void *data = XLogRecGetData(rewinder->reader);
	xl_xact_parsed_commit commit;
	xl_xact_parsed_abort abort;
	List *undos = NIL;

	if (kind == XLOG_XACT_COMMIT || kind == XLOG_XACT_COMMIT_PREPARED)
	{
		ParseCommitRecord(info, data, &commit);
		undos = take_undos(rewinder, commit.twophase_xid, commit.subxacts, commit.nsubxacts);
		apply_undos(rewinder, undos);
	}
	else if (kind == XLOG_XACT_ABORT || kind == XLOG_XACT_ABORT_PREPARED)
	{
		ParseAbortRecord(info, data, &abort);
		undos = take_undos(rewinder, abort.twophase_xid, abort.subxacts, abort.nsubxacts);
	}
	list_free_deep(undos);
}

/* Reads the WAL to its end, or until it is clear that this fails. */
static void
read_records(Rewinder *rewinder)
{
	const Rewind *rewind = rewinder->rewind;
	XLogReaderState *reader = rewinder->reader;

	XLogBeginRead(reader, rewind->start);
	for (uint64 count = 1; reader->EndRecPtr < rewind->end && !rewinder->has_failed; count++)
	{
		char *problem = NULL;

		if (XLogReadRecord(reader, &problem) == NULL)
			elog(ERROR,
				 "could not read WAL at %X/%X: %s",
				 LSN_FORMAT_ARGS(reader->EndRecPtr),
				 problem ? problem : "no record");
		if (XLogRecGetRmid(reader) == RM_XACT_ID)
			read_transaction_end(rewinder);
		else if (wal_change_read(reader, &rewinder->record))
			note_undo(rewinder);
		if (count % RECORDS_PER_PROGRESS == 0)
		{
			memory_budget_check(&rewinder->set->budget);
			rewind->progress(rewind->progress_arg);
		}
	}
}

/* Brings back the tombstones of a transaction in whose middle the maps are loaded. */
static void
restore_tombstones(const Rewinder *rewinder)
{
	for (int i = list_length(rewinder->seen) - 1; i >= 0; i--)
	{
		const Undo *undo = list_nth(rewinder->seen, i);

		if (key_map_node(undo->map->keys, undo->node)->state != NODE_ABSENT)
			continue;
		parent_map_load(undo->map, undo->node, NODE_LIVE, undo->parent);
		parent_map_delete(undo->map, undo->node);
	}
}

/* Rewinds maps that have been scanned.  Returns false if an old row lacks what that takes. */
bool
wal_rewind(MapSet *set, const Rewind *rewind)
{
	MemoryContext context =
		AllocSetContextCreate(set->map_context, "filterdecode undo", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	XLogReaderRoutine routine = {read_local_xlog_page, wal_segment_open, wal_segment_close};
	Rewinder rewinder = {
		set,
		rewind,
		XLogReaderAllocate(wal_segment_size, NULL, &routine, NULL),
		.open = hash_table_create("filterdecode open transactions", TransactionId, OpenTxn),
		.context = context,
	};

	if (rewinder.reader == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));

	/* No abort closes the reader's file. */
	PG_TRY();
	{
		read_records(&rewinder);
	}
	PG_FINALLY();
	{
		XLogReaderFree(rewinder.reader);
	}
	PG_END_TRY();
	restore_tombstones(&rewinder);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	return !rewinder.has_failed;
}

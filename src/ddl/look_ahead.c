/*
 * look_ahead.c
 *		Excludes a table from the start of the transaction that hides it.
 *
 * A migration often fills a new table, and only then gives it an excluded one's
 * name or attaches it to one.  No other session ever sees it otherwise, so its
 * rows must not be sent.  The whole transaction has been read by the time that it
 * is decoded, so we can look at the catalogs as it leaves them.
 */
#include "postgres.h"

#include "replication/snapbuild.h"
#include "utils/builtins.h"

#include "base/compat.h"
#include "ddl/look_ahead.h"

struct LookAhead
{
	SnapshotData end; /* sees all of the transaction */
	const RuleSet *rules;
};

/* Prepares to look at the end of a committed or prepared transaction. */
LookAhead *
look_ahead_create(LogicalDecodingContext *ctx, const ReorderBufferTXN *txn, const RuleSet *rules)
{
	LookAhead *ahead = palloc(sizeof(LookAhead));
	SnapshotData *end = &ahead->end;
	dlist_iter iter;

	ahead->rules = rules;
	*end = *compat_builder_snapshot(ctx->snapshot_builder, txn->xid);
	end->curcid = InvalidCommandId;

	/* A historic snapshot keeps its own transaction's XIDs in subxip, sorted. */
	end->subxip = palloc((txn->nsubtxns + 1) * sizeof(TransactionId));
	end->subxcnt = 0;
	end->subxip[end->subxcnt++] = txn->xid;
	dlist_foreach (iter, unconstify(dlist_head *, &txn->subtxns))
		end->subxip[end->subxcnt++] = dlist_container(ReorderBufferTXN, node, iter.cur)->xid;
	qsort(end->subxip, end->subxcnt, sizeof(TransactionId), xidComparator);
	return ahead;
}

/* If the table is excluded once the transaction ends, returns its lineage then; else NULL. */
Lineage *
look_ahead_find_excluded(LookAhead *ahead, Oid relid)
{
	List *exclusions = ruleset_exclusions(ahead->rules);
	Lineage *lineage = palloc0(sizeof(Lineage));
	ListCell *cell;

	lineage->table = exclusions != NIL ? rel_lookup_as_of(relid, &ahead->end) : NULL;
	if (lineage->table == NULL)
		return NULL;
	lineage->members = list_make1(lineage->table);
	foreach (cell, rel_ancestors_as_of(relid, &ahead->end))
		lineage->members =
			lappend(lineage->members, rel_lookup_as_of(lfirst_oid(cell), &ahead->end));
	foreach (cell, exclusions)
		if (table_set_highest_match(lfirst(cell), lineage) != NULL)
			return lineage;
	return NULL;
}

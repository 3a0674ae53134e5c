/*
 * ddl_held.c
 *		Holds back the notices of a transaction that is streamed in progress.
 *
 * It may yet abort, or roll back to a savepoint.  So each comparison's notices are
 * kept with the place of its commands in the WAL, until it commits or is prepared.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "pipeline/ddl_held.h"
#include "pipeline/send_ddl.h"

/* What one comparison has found. */
typedef struct HeldReport
{
	LsnRange commands;
	List *notices;
	bool is_partly_undone; /* so what the remaining commands did is unknown */
} HeldReport;

/* Starts to hold a transaction's notices. */
HeldNotices *
ddl_held_create(DdlTxn *ddl, const ReorderBufferTXN *txn)
{
	HeldNotices *held = MemoryContextAlloc(ddl->context, sizeof(HeldNotices));

	*held = (HeldNotices){ddl, txn};
	held->last_context =
		AllocSetContextCreate(ddl->context, "filterdecode last notices", ALLOCSET_SMALL_SIZES);
	return held;
}

/* Holds the Notices of an overlap, which no rollback to a savepoint takes back. */
void
ddl_held_add_overlap(HeldNotices *held, List *notices)
{
	held->overlaps = send_ddl_copy_notices(held->overlaps, notices, held->ddl->context);
}

/* Adds a HeldReport for the noted commands, up to a curcid. */
static void
add_final_report(HeldNotices *held, CommandId last, List *notices)
{
	MemoryContext previous = MemoryContextSwitchTo(held->ddl->context);
	HeldReport *report = palloc(sizeof(HeldReport));
	CommandId first = held->ddl->notes.earliest != 0 ? held->ddl->notes.earliest : last;

	*report = (HeldReport){time_travel_locate(held->txn, first, last),
						   send_ddl_copy_notices(NIL, notices, CurrentMemoryContext)};
	held->reports = lappend(held->reports, report);
	MemoryContextSwitchTo(previous);
}

/* Holds the Notices of the transaction's DDL.  Unless "is_final", the next call replaces them. */
void
ddl_held_add_report(HeldNotices *held, const DdlScope *scope, List *notices, bool is_final)
{
	held->displaces |= scope->displaced != NIL;
	held->last_notices = NIL;
	held->last_compared = scope->after.curcid;
	held->last_had_real_ddl = scope->has_real_ddl;
	MemoryContextReset(held->last_context);
	if (!is_final)
		held->last_notices = send_ddl_copy_notices(NIL, notices, held->last_context);
	else if (scope->has_real_ddl)
		add_final_report(held, scope->after.curcid, notices);
}

/* Finds the noted commands now, as some servers forget them before they report an abort. */
void
ddl_held_end_block(HeldNotices *held)
{
	const DdlNotes *notes = &held->ddl->notes;

	held->last_commands = notes->earliest != 0
							  ? time_travel_locate(held->txn, notes->earliest, notes->latest)
							  : (LsnRange){0};
}

/* A new list of the Notices of a transaction that has committed or been prepared. */
List *
ddl_held_notices(const HeldNotices *held)
{
	List *notices = list_copy(held->overlaps);
	ListCell *cell;

	foreach (cell, held->reports)
		notices = list_concat(notices, ((HeldReport *) lfirst(cell))->notices);
	return list_concat(notices, held->last_notices);
}

/* Warns if a rollback has left commands that were never compared by themselves. */
void
ddl_held_warn_if_incomplete(const HeldNotices *held)
{
	bool is_incomplete = held->ddl->notes.latest > held->last_compared;
	ListCell *cell;

	foreach (cell, held->reports)
		is_incomplete |= ((HeldReport *) lfirst(cell))->is_partly_undone;
	if (is_incomplete)
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the copy of any table that transaction %u altered may be stale",
					   held->ddl->xid),
				errdetail("Part of the transaction was rolled back while it was being streamed."),
				errhint("Load those tables again, for example with filterdecode.resync()."));
}

/* Drops the Notices of undone commands.  But a table that is no longer followed stays so. */
static void
discard_notices(const HeldNotices *held, OutputState *output, List *notices)
{
	ListCell *cell;

	foreach (cell, held->displaces ? notices : NIL)
		if (((Notice *) lfirst(cell))->cause == STALE_RENAME)
			output_stale(output, lfirst(cell));
}

/* Takes back what was found of the transaction's commands from a position on. */
void
ddl_held_undo(HeldNotices *held, OutputState *output, XLogRecPtr from)
{
	DdlTxn *ddl = held->ddl;

	while (held->reports != NIL)
	{
		HeldReport *report = llast(held->reports);

		if (report->commands.first < from)
		{
			report->is_partly_undone |= report->commands.last >= from;
			break;
		}
		discard_notices(held, output, report->notices);
		held->reports = list_delete_last(held->reports);
	}

	/* The commands that end its last block are still noted, and can be compared again. */
	if (held->last_commands.first >= from)
	{
		discard_notices(held, output, held->last_notices);
		held->last_notices = NIL;
		held->last_compared = ddl->compared_at;
		ddl_txn_clear_notes(ddl, ddl->compared_at);
	}
	else if (held->last_commands.last >= from && held->last_had_real_ddl)
		held->last_compared = ddl->compared_at;
	ddl_txn_forget_emptiness(ddl);
}

/* Takes back all that was found of a transaction that has aborted. */
void
ddl_held_abort(HeldNotices *held, OutputState *output)
{
	discard_notices(held, output, held->overlaps);
	ddl_held_undo(held, output, InvalidXLogRecPtr);
}

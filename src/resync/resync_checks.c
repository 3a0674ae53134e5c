/*
 * resync_checks.c
 *		Refuses a resync that is not allowed or could not be right.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/heap.h"
#include "miscadmin.h"
#include "replication/origin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "base/compat.h"
#include "lookup/rel_lookup.h"
#include "lookup/slot_lookup.h"
#include "resync/resync_checks.h"

/* Refuses a server, a role or a session that cannot run a resync. */
void
resync_check_session(void)
{
	const char *snapshot_age = GetConfigOption("old_snapshot_threshold", true, false);

	if (RecoveryInProgress())
		ereport(ERROR,
				errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot resync on a standby"),
				errdetail("A resync travels through the WAL."),
				errhint("Load the copy again from a new slot, with filterdecode.snapshot()."));
	PreventCommandIfReadOnly("filterdecode.resync()");
	PreventCommandIfParallelMode("filterdecode.resync()");

	if (!superuser() && !has_rolreplication(GetUserId()))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to resync a slot"),
				errhint("Use a role that has the REPLICATION attribute."));
	if (replorigin_session_origin != InvalidRepOriginId)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot resync in a session that has a replication origin"),
				errdetail("A consumer that filters by origin would get nothing."),
				errhint("Use another session."));
	if (snapshot_age != NULL && strcmp(snapshot_age, "-1") != 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot resync while \"old_snapshot_threshold\" is set"),
				errdetail("Rows that the resync must take back could be removed early."),
				errhint("Set it to -1."));
}

/* Refuses a slot that would never deliver the resync. */
void
resync_check_slot(const char *name)
{
	ReplicationSlotPersistentData slot;

	if (!slot_lookup(name, &slot))
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("replication slot \"%s\" does not exist", name),
				errhint("The slots are listed in pg_replication_slots."));
	if (!OidIsValid(slot.database) || !slot_loads_this_plugin(&slot))
		ereport(
			ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("replication slot \"%s\" is not a filterdecode slot", name),
			errhint(
				"If its consumer uses the stand-in folder, call this with the same \"dynamic_library_path\"."));
	if (slot.database != MyDatabaseId)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("replication slot \"%s\" belongs to another database", name),
				errhint("Connect to the slot's database."));
	if (XLogRecPtrIsInvalid(slot.confirmed_flush) || compat_slot_is_invalidated(&slot))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("replication slot \"%s\" cannot be read", name),
				errdetail("It is still being created, or has been invalidated."),
				errhint("Wait for it, or create it again."));
}

/*
 * Refuses a table that cannot be streamed, or that the user may not read in
 * full.  As for a SELECT, its privileges and policies cover its descendants.
 */
void
resync_check_table(Oid relid)
{
	RelationName *table = rel_require(relid);

	rel_require_publishable(table);
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table \"%s\"", rel_label(table)),
				errhint("A resync needs SELECT on the whole table."));
	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row-level security would hide rows of table \"%s\"", rel_label(table)),
				errdetail("The stream knows no row security."),
				errhint("Use a role that has BYPASSRLS."));
}

/* Refuses a locked table whose pages we cannot read. */
void
resync_check_leaf(Oid relid)
{
	Relation leaf = table_open(relid, NoLock);

	if (leaf->rd_tableam != GetHeapamTableAmRoutine())
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot resync table \"%s\"", rel_label(rel_require(relid))),
				errdetail("It does not use the heap access method."),
				errhint("Load it with filterdecode.snapshot()."));
	table_close(leaf, NoLock);
}

/*
 * Warns of the tables that refer to resynced ones, and are not among them.  A
 * subscriber that has those foreign keys would refuse the resync's TRUNCATE.
 */
void
resync_check_foreign_keys(List *relids)
{
	List *referring = heap_truncate_find_FKs(relids);
	StringInfoData names;
	int count = 0;
	ListCell *cell;

	initStringInfo(&names);
	foreach (cell, rel_lookup_all(referring))
	{
		const RelationName *table = lfirst(cell);

		/* Its parent stands for a partition. */
		if (!table->is_partition ||
			!list_member_oid(referring, linitial_oid(rel_ancestors(table->relid))))
			appendStringInfo(&names, "%s\"%s\"", count++ > 0 ? ", " : "", rel_label(table));
	}
	if (count > 0)
		ereport(
			WARNING,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg_plural("the resync omits table %s, which has a foreign key to a resynced table",
						  "the resync omits tables %s, which have foreign keys to resynced tables",
						  count,
						  names.data),
			errdetail(
				"A subscriber that has such a foreign key will stop at the resync's TRUNCATE."),
			errhint(
				"Roll back and resync those tables too, or drop the foreign key on the subscriber."));
}

/*
 * compat.h
 *		Every difference between the supported server versions.
 */
#ifndef FILTERDECODE_COMPAT_H
#define FILTERDECODE_COMPAT_H

#include "access/attmap.h"
#include "access/xlogreader.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication.h"
#include "parser/parse_node.h"
#include "replication/logicalproto.h"
#include "replication/reorderbuffer.h"
#include "replication/slot.h"
#include "replication/snapbuild.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"
#include "utils/inval.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "filterdecode supports PostgreSQL 15 to 18"
#endif

#if PG_VERSION_NUM >= 160000
#include "utils/relfilenumbermap.h"
#include "varatt.h"
#else
#include "utils/relfilenodemap.h"
#endif

/* Before 16, PG_FUNCTION_INFO_V1 does not export the function itself. */
#define COMPAT_SQL_FUNCTION(name)                                                                  \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                                               \
	PG_FUNCTION_INFO_V1(name)

/* From 16 the server itself keeps the connection alive between changes. */
#define COMPAT_SERVER_REPORTS_PROGRESS (PG_VERSION_NUM >= 160000)

/* From 18 an unpublished generated column in the identity blocks writes. */
#define COMPAT_IDENTITY_MUST_BE_PUBLISHED (PG_VERSION_NUM >= 180000)

/* From 18 pgoutput warns of a missing publication, where it used to fail. */
#define COMPAT_PGOUTPUT_TOLERATES_MISSING_PUBLICATION (PG_VERSION_NUM >= 180000)

/* The majors whose walsender has been read for what read_ahead.c leans on. */
#define COMPAT_CAN_READ_AHEAD (PG_VERSION_NUM < 190000)

/* The HeapTuple of a decoded change's old or new row, or NULL if it has none. */
#if PG_VERSION_NUM >= 170000
static inline HeapTuple
compat_decoded_tuple(HeapTuple tuple)
{
	return tuple;
}
#else
static inline HeapTuple
compat_decoded_tuple(ReorderBufferTupleBuf *buffer)
{
	return buffer ? &buffer->tuple : NULL;
}
#endif

/* Returns the records of all the server's settings, placeholders included. */
static inline struct config_generic **
compat_all_settings(int *count)
{
#if PG_VERSION_NUM >= 160000
	return get_guc_variables(count);
#else
	*count = GetNumConfigOptions();
	return get_guc_variables();
#endif
}

/*
 * Returns the edit distance between two names if the server would suggest the
 * second for the first, else -1.  15 lacks ClosestMatchState, so we apply its rule.
 */
static inline int
compat_closest_match_distance(const char *given, const char *candidate, int max_distance)
{
#if PG_VERSION_NUM >= 160000
	ClosestMatchState state;

	initClosestMatch(&state, given, max_distance);
	updateClosestMatch(&state, candidate);
	return state.min_d;
#else
	int length = (int) strlen(given);
	int limit = Min(max_distance, length / 2);
	int distance = varstr_levenshtein_less_equal(
		given, length, candidate, (int) strlen(candidate), 1, 1, 1, limit, true);

	return length > 0 && distance <= limit ? distance : -1;
#endif
}

/* For each column of "from", its number in "to". */
static inline AttrMap *
compat_map_columns(TupleDesc from, TupleDesc to)
{
#if PG_VERSION_NUM >= 160000
	return build_attrmap_by_name(to, from, false);
#else
	return build_attrmap_by_name(to, from);
#endif
}

/* Is it a generated column that is not stored, and so not in the WAL? */
static inline bool
compat_column_is_virtual(Form_pg_attribute column)
{
#if PG_VERSION_NUM >= 180000
	return column->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL;
#else
	return false;
#endif
}

/* Can a column have NULLs?  A NOT NULL constraint that is not validated leaves the old ones. */
static inline bool
compat_column_is_nullable(TupleDesc desc, AttrNumber attnum)
{
#if PG_VERSION_NUM >= 180000
	return TupleDescCompactAttr(desc, attnum - 1)->attnullability != ATTNULLABLE_VALID;
#else
	return !TupleDescAttr(desc, attnum - 1)->attnotnull;
#endif
}

/* Is it a temporal foreign key, whose last column is a range that others must cover? */
static inline bool
compat_constraint_has_period(Form_pg_constraint constraint)
{
#if PG_VERSION_NUM >= 180000
	return constraint->conperiod;
#else
	return false;
#endif
}

/* Identifies a relation's file, as WAL records do. */
#if PG_VERSION_NUM >= 160000
typedef RelFileLocator CompatFile;
#define compat_relation_file(relation) ((relation)->rd_locator)
#else
typedef RelFileNode CompatFile;
#define compat_relation_file(relation) ((relation)->rd_node)
#endif

/* Does the publication ask for stored generated columns? */
static inline bool
compat_publishes_generated(const Publication *publication)
{
#if PG_VERSION_NUM >= 180000
	return publication->pubgencols_type == PUBLISH_GENCOLS_STORED;
#else
	return false;
#endif
}

/* Has the server given up keeping what the slot needs? */
static inline bool
compat_slot_is_invalidated(const ReplicationSlotPersistentData *slot)
{
#if PG_VERSION_NUM >= 160000
	return slot->invalidated != RS_INVAL_NONE;
#else
	return !XLogRecPtrIsInvalid(slot->invalidated_at);
#endif
}

/* Writes a Stream Abort message, which has a position and a time for parallel streaming. */
static inline void
compat_write_stream_abort(StringInfo out, TransactionId top, ReorderBufferTXN *txn, XLogRecPtr lsn,
						  bool parallel)
{
#if PG_VERSION_NUM >= 160000
	logicalrep_write_stream_abort(out, top, txn->xid, lsn, txn->xact_time.abort_time, parallel);
#else
	logicalrep_write_stream_abort(out, top, txn->xid);
#endif
}

/* The invalidations after which this server's pgoutput describes tables again. */
static inline void
compat_register_like_pgoutput(RelcacheCallbackFunction one_table,
							  SyscacheCallbackFunction all_tables)
{
	CacheRegisterRelcacheCallback(one_table, 0);
#if PG_VERSION_NUM >= 160000
	CacheRegisterSyscacheCallback(NAMESPACEOID, all_tables, 0);
#endif
#if PG_VERSION_NUM >= 180000
	CacheRegisterRelSyncCallback(one_table, 0);
#else
	CacheRegisterSyscacheCallback(PUBLICATIONOID, all_tables, 0);
	CacheRegisterSyscacheCallback(PUBLICATIONRELMAP, all_tables, 0);
	CacheRegisterSyscacheCallback(PUBLICATIONNAMESPACEMAP, all_tables, 0);
#endif
}

/* The server's minor version, which need not be the one that we were built with. */
static inline int
compat_running_minor(void)
{
	return (int) (strtol(GetConfigOption("server_version_num", false, false), NULL, 10) % 10000);
}

/*
 * From this minor release on, a commit's invalidations reach the transactions that are
 * open.  The notes of 15.13, 16.9 and 17.5 list it as data loss by DDL without a strong lock.
 */
static inline int
compat_minor_that_invalidates_open_transactions(void)
{
	static const int since[] = {13, 9, 5, 0};

	return since[PG_MAJORVERSION_NUM - 15];
}

/*
 * Late minor releases of pgoutput count on the descriptions in a streamed prepared
 * transaction, and earlier ones send them again.  Either suits a subscriber.  The
 * notes of 15.20, 16.16, 17.12 and 18.7 list the change as a memory leak in pgoutput.
 */
static inline bool
compat_pgoutput_counts_on_prepared(void)
{
	static const int since[] = {20, 16, 12, 7};

	return compat_running_minor() >= since[PG_MAJORVERSION_NUM - 15];
}

/* The historic snapshot as of the WAL record that was read last. */
static inline Snapshot
compat_builder_snapshot(SnapBuild *builder, TransactionId xid)
{
#if PG_VERSION_NUM >= 160000
	return SnapBuildGetOrBuildSnapshot(builder);
#else
	return SnapBuildGetOrBuildSnapshot(builder, xid);
#endif
}

/* The tablespace and the number of the file that a WAL record's first block is in. */
static inline void
compat_record_file(XLogReaderState *record, Oid *tablespace, Oid *number)
{
#if PG_VERSION_NUM >= 160000
	*tablespace = XLogRecGetBlock(record, 0)->rlocator.spcOid;
	*number = XLogRecGetBlock(record, 0)->rlocator.relNumber;
#else
	*tablespace = XLogRecGetBlock(record, 0)->rnode.spcNode;
	*number = XLogRecGetBlock(record, 0)->rnode.relNode;
#endif
}

/*
 * Keeps the reorder buffer's block of changes.  On 15 it is freed whenever it is empty,
 * and so is set up anew for each small transaction.
 */
static inline void
compat_keep_change_block(ReorderBuffer *buffer)
{
#if PG_VERSION_NUM < 160000
	(void) ReorderBufferGetChange(buffer);
#endif
}

/* The relation that has such a file, or InvalidOid. */
static inline Oid
compat_relation_of_file(Oid tablespace, Oid number)
{
#if PG_VERSION_NUM >= 160000
	return RelidByRelfilenumber(tablespace, number);
#else
	return RelidByRelfilenode(tablespace, number);
#endif
}

/* With the process ID, this identifies the transaction that has or awaits a lock. */
static inline LocalTransactionId
compat_lock_instance_lxid(const LockInstanceData *lock)
{
#if PG_VERSION_NUM >= 170000
	return lock->vxid.localTransactionId;
#else
	return lock->lxid;
#endif
}

/* Does this transaction hold exactly this lock? */
static inline bool
compat_lock_is_held(const LOCKTAG *tag, LOCKMODE mode)
{
#if PG_VERSION_NUM >= 170000
	return LockHeldByMe(tag, mode, false);
#else
	return LockHeldByMe(tag, mode);
#endif
}

/* May the role call the function? */
static inline bool
compat_may_execute(Oid function, Oid role)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
	return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

/* Takes once more a lock that this transaction holds, and returns our own record of it. */
static inline LOCALLOCK *
compat_lock_again(const LOCKTAG *tag, LOCKMODE mode)
{
	LOCALLOCK *local;

#if PG_VERSION_NUM >= 180000
	(void) LockAcquireExtended(tag, mode, false, true, true, &local, false);
#else
	(void) LockAcquireExtended(tag, mode, false, true, true, &local);
#endif
	return local;
}

/* Gives the query the parse state's one table, to be read with this role's rights. */
static inline void
compat_read_as(Query *query, ParseState *pstate, Oid role)
{
	query->rtable = pstate->p_rtable;
#if PG_VERSION_NUM >= 160000
	query->rteperminfos = pstate->p_rteperminfos;
	linitial_node(RTEPermissionInfo, query->rteperminfos)->checkAsUser = role;
#else
	linitial_node(RangeTblEntry, query->rtable)->checkAsUser = role;
#endif
}

#endif

/*
 * resync_definition.c
 *		Notices DDL that changed a table while a resync had no lock on it.
 *
 * A resync lets go of a table in order to queue for a stronger lock.  VACUUM or
 * ANALYZE may then run, which does no harm.  But after a TRUNCATE, a rewrite or
 * a change of columns or partitions, the rows copied so far are no longer the
 * table's.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "lookup/rel_lookup.h"
#include "resync/resync_definition.h"

struct TableDefinition
{
	Oid relid;
	char *label;

	/* Changes with the table's name, storage and parent, but not with its statistics. */
	TransactionId pg_class_xmin;
	TupleDesc columns;
	Oid identity_index;
	List *children;
};

/* Returns the xmin of a table's row in pg_class, or an invalid one if it was dropped. */
static TransactionId
read_pg_class_xmin(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	TransactionId xmin;

	if (!HeapTupleIsValid(tuple))
		return InvalidTransactionId;
	xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
	ReleaseSysCache(tuple);
	return xmin;
}

/* Reads the definition of a table that the caller has locked. */
TableDefinition *
resync_definition_read(Oid relid)
{
	TableDefinition *definition = palloc(sizeof(TableDefinition));
	Relation relation = relation_open(relid, NoLock);

	*definition = (TableDefinition){
		.relid = relid,
		.label = rel_label(rel_require(relid)),
		.pg_class_xmin = read_pg_class_xmin(relid),
		.columns = CreateTupleDescCopyConstr(RelationGetDescr(relation)),
		.identity_index = RelationGetReplicaIndex(relation),
		.children = find_inheritance_children(relid, NoLock),
	};
	relation_close(relation, NoLock);
	return definition;
}

/* Does the table still exist, with this definition? */
static bool
is_current(const TableDefinition *before)
{
	TableDefinition *now;

	if (read_pg_class_xmin(before->relid) != before->pg_class_xmin)
		return false;
	now = resync_definition_read(before->relid);
	return equalTupleDescs(now->columns, before->columns) &&
		   now->identity_index == before->identity_index && equal(now->children, before->children);
}

/* Gives way if the table has changed.  The caller has locked it again. */
void
resync_definition_check(const TableDefinition *before)
{
	if (!is_current(before))
		ereport(ERROR,
				errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("resync gave way to a concurrent change of table \"%s\"", before->label),
				errdetail("The table was altered, truncated or dropped after its rows were read."),
				errhint("Run the resync again."));
}

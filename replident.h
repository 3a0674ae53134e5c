/*
 * replident.h
 *		The key, and whether the WAL says enough to deliver a change.
 */
#ifndef FILTERDECODE_REPLIDENT_H
#define FILTERDECODE_REPLIDENT_H

#include "base/change.h"
#include "base/problem.h"
#include "rules/rule.h"

/* What the WAL holds of one table's old rows. */
typedef struct ReplicaIdentity
{
	Oid relid;
	IdentityKind kind;
	const char *why_none;
	List *index_columns; /* attnums in index order, for IDENTITY_INDEX */
	List *primary_key; /* likewise; NIL if it is deferrable */
	Bitmapset *logged; /* the columns that old rows hold */
} ReplicaIdentity;

/* What one rule needs of an old row. */
typedef struct IdentityNeeds
{
	const Bitmapset *filter;
	const Bitmapset *route;
	bool as_declared; /* consumers go by the named table's identity */
} IdentityNeeds;

extern ReplicaIdentity *replident_read(Relation relation);
extern List *replident_index_columns(Oid index);
extern Bitmapset *replident_partition_columns(Oid ancestor, Oid leaf);
extern bool replident_is_unique_under_name(Oid leaf, const Rule *rule, List *attnums);
extern void replident_describe(const ReplicaIdentity *identity, const Rule *rule, Shape *shape);
extern Problem *replident_check_rule(const ReplicaIdentity *identity, const Rule *rule,
									 const Shape *shape, const IdentityNeeds *needs);
extern Problem *replident_check_change(const ReplicaIdentity *identity, const Change *change);
extern const CellState *replident_fill_toast(const ReplicaIdentity *identity, const Change *change);
extern Problem *replident_toast_problem(Oid leaf, const Bitmapset *attnums);
extern char *replident_column_names(Oid leaf, const Bitmapset *attnums);

#endif

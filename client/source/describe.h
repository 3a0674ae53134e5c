/*
 * describe.h
 *		The tables of the rule's result.
 */
#ifndef FILTERDECODE_DESCRIBE_H
#define FILTERDECODE_DESCRIBE_H

#include "source/event.h"
#include "source/source.h"

/* A table or a view that is copied, or a partitioned table above such tables. */
typedef struct SourceTable
{
	const char *oid;
	QualifiedName name;
	const Json *description; /* see describe.sql */
	const char *description_text;
	bool is_parent; /* its partitions are the copies */
	const struct SourceTable *parent; /* or NULL */
	List leaves; /* OIDs of the tables that store its rows */
	const char *lock; /* a statement */
	const char *problem; /* why it is withheld, or NULL */
	bool is_ignored; /* it belongs to an extension, or to this program */
} SourceTable;

extern List describe_tables(const Source *source, Db *db);
extern const SourceTable *describe_find(List tables, QualifiedName name);

/* Should the target have this table? */
static inline bool
describe_is_copied(const SourceTable *table)
{
	return table != NULL && table->problem == NULL && !table->is_ignored;
}

#endif

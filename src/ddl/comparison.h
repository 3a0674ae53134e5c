/*
 * comparison.h
 *		Describes the copies that some DDL may have changed, before it and after it.
 */
#ifndef FILTERDECODE_COMPARISON_H
#define FILTERDECODE_COMPARISON_H

#include "ddl/ddl_scope.h"
#include "ddl/definition.h"

typedef enum Side
{
	BEFORE,
	AFTER,
	NUM_SIDES,
} Side;

/* What one table gives to one copy, on one side. */
typedef struct Part
{
	const RelationName *table;
	const RelationName *named; /* the copy's table */
	const Definition *definition;
	Oid source; /* the table that the rule reads FROM */
	List *conditions; /* that its rows meet, if it is a partition under another's name */
	Partitioning partitioning; /* if it is streamed under its own */
	Cell *fills; /* after: by column, what all old rows have there, else CELL_UNKNOWN */
	List *stuck_columns; /* before: see backdated_mask.c */
	bool gets_mask; /* after: one of those has taken a masked name */
} Part;

/* A consumer keeps a copy for each of these. */
typedef struct CopyKey
{
	const char *view_name; /* the comparison has each name only once */
	Oid named;
	Oid table; /* InvalidOid, except in a PartPair */
} CopyKey;

/* Either part is NULL if the table is not in the copy on that side. */
typedef struct PartPair
{
	CopyKey key;
	Part *parts[NUM_SIDES];
} PartPair;

typedef struct Copy
{
	CopyKey key;
	PartPair *root; /* of the named table itself; NULL if the rules take only partitions of it */
	List *leaves; /* PartPairs of the tables in the scope that store its rows */
} Copy;

/* A table in the scope, streamed or not. */
typedef struct TablePlace
{
	Oid relid;
	const RelationName *name; /* NULL if it does not exist */
	List *ancestors; /* OIDs */
} TablePlace;

/* A type that a rule reads or outputs. */
typedef struct UsedType
{
	Oid oid;
	Oid base; /* beneath any domains */
	char category;
	bool is_output;
	List *descriptions; /* see type_describe_with_parts() */
} UsedType;

/* What is not about one copy. */
typedef struct CatalogSide
{
	HTAB *tables; /* of TablePlace */
	HTAB *types; /* of UsedType */
	List *publications; /* the names that have one */
	uint64 feed; /* its version */
	uint64 mask_key; /* its fingerprint */
} CatalogSide;

typedef struct Comparison
{
	const PlanEnv *env;
	const DdlScope *scope;
	DdlTxn *txn;
	CatalogSide sides[NUM_SIDES];
	List *copies;

	/* For finding those. */
	HTAB *view_names;
	HTAB *copy_index;
	HTAB *pair_index;
} Comparison;

/* Is called between tables, to keep the connection alive. */
typedef void (*ProgressCallback)(void *arg);

extern Comparison *comparison_create(const PlanEnv *env, const DdlScope *scope, DdlTxn *txn);
extern void comparison_describe(Comparison *comparison, Side side, ProgressCallback progress,
								void *arg);
extern const TablePlace *comparison_table(const Comparison *comparison, Side side, Oid relid);
extern const UsedType *comparison_type(const Comparison *comparison, Side side, Oid type);

#endif

/*
 * column_constraints.c
 *		What a table demands of its columns, which a mask may or may not keep to.
 *
 * All of it is read from the catalogs, since opening an index would lock it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_index.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "expr/expr_vars.h"
#include "lookup/rel_lookup.h"
#include "lookup/type_components.h"
#include "lookup/type_lookup.h"
#include "masks/column_constraints.h"

/* The attnums of the user's columns that a stored expression reads. */
static Bitmapset *
columns_read(Node *expr)
{
	Bitmapset *offset = NULL;
	Bitmapset *columns = NULL;

	pull_varattnos(expr, RULE_VARNO, &offset);
	for (int member = -FirstLowInvalidHeapAttributeNumber;
		 (member = bms_next_member(offset, member)) >= 0;)
		columns = bms_add_member(columns, member + FirstLowInvalidHeapAttributeNumber);
	return columns;
}

/* The columns that an index's key reads. */
static Bitmapset *
key_columns(HeapTuple index)
{
	Form_pg_index form = (Form_pg_index) GETSTRUCT(index);
	bool isnull;
	Datum exprs = SysCacheGetAttr(INDEXRELID, index, Anum_pg_index_indexprs, &isnull);
	Bitmapset *columns = isnull ? NULL : columns_read(stringToNode(TextDatumGetCString(exprs)));

	for (int i = 0; i < form->indnkeyatts; i++)
		if (form->indkey.values[i] > 0)
			columns = bms_add_member(columns, form->indkey.values[i]);
	return columns;
}

/* Finds the columns of a table's unique indexes. */
IndexedColumns
column_constraints_indexed(Relation table)
{
	IndexedColumns found = {0};
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		HeapTuple index = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));
		Form_pg_index form;
		Bitmapset *columns;

		if (!HeapTupleIsValid(index))
			elog(ERROR, "cache lookup failed for index %u", lfirst_oid(cell));
		form = (Form_pg_index) GETSTRUCT(index);
		columns = form->indisunique || form->indisexclusion ? key_columns(index) : NULL;
		found.unique = bms_add_members(found.unique, columns);
		if (form->indnullsnotdistinct)
			found.one_null = bms_add_members(found.one_null, columns);
		if (form->indisprimary)
			found.primary_key = columns;
		if (form->indisreplident)
			found.identity = columns;
		ReleaseSysCache(index);
	}
	return found;
}

/* Does the column, or a domain that it has, forbid NULL? */
bool
column_constraints_not_null(Relation table, AttrNumber attnum)
{
	Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), attnum - 1);

	for (Oid type = column->atttypid; OidIsValid(type); type = type_lookup(type).typbasetype)
		if (type_lookup(type).typnotnull)
			return true;
	return column->attnotnull;
}

/* Is it a partition of a table that one of the ReferencedColumns is in? */
static bool
is_part_of_referenced(List *references, Oid relid)
{
	List *ancestors = rel_ancestors(relid);
	ListCell *cell;

	foreach (cell, references)
		if (list_member_oid(ancestors, ((ReferencedColumn *) lfirst(cell))->relid))
			return true;
	return false;
}

/* The ReferencedColumns of the foreign keys that a column is part of. */
List *
column_constraints_references(Relation table, AttrNumber attnum)
{
	List *all = NIL;
	List *declared = NIL;
	ListCell *cell;

	/* The relcache's list does not outlast an invalidation. */
	foreach (cell, (List *) copyObject(RelationGetFKeyList(table)))
	{
		const ForeignKeyCacheInfo *key = lfirst(cell);

		for (int i = 0; i < key->nkeys; i++)
		{
			ReferencedColumn *referenced;

			if (key->conkey[i] != attnum)
				continue;
			referenced = palloc(sizeof(ReferencedColumn));
			*referenced = (ReferencedColumn){key->confrelid, key->confkey[i]};
			all = lappend(all, referenced);
		}
	}

	/* The server adds a constraint for each partition of the referenced table. */
	foreach (cell, all)
		if (!is_part_of_referenced(all, ((ReferencedColumn *) lfirst(cell))->relid))
			declared = lappend(declared, lfirst(cell));
	return declared;
}

/* The columns that a generated column is computed from; none for any other. */
Bitmapset *
column_constraints_generated_from(Relation table, AttrNumber attnum)
{
	if (!TupleDescAttr(RelationGetDescr(table), attnum - 1)->attgenerated)
		return NULL;
	return columns_read(build_column_default(table, attnum));
}

/* Does a CHECK of the table, or of a domain, read the column? */
bool
column_constraints_has_check(Relation table, AttrNumber attnum)
{
	TupleDesc desc = RelationGetDescr(table);

	for (int i = 0; desc->constr != NULL && i < desc->constr->num_check; i++)
		if (bms_is_member(attnum, columns_read(stringToNode(desc->constr->check[i].ccbin))))
			return true;
	return type_domain_checks(TupleDescAttr(desc, attnum - 1)->atttypid) != NIL;
}

/* A tree walker that stops at the first constant, and passes it back. */
static bool
find_constant(Node *node, void *found)
{
	if (node == NULL || !IsA(node, Const))
		return expression_tree_walker(node, find_constant, found);
	*(Const **) found = (Const *) node;
	return true;
}

/* If a CHECK says "column IN (...)" of a string column, the first value in that list, else NULL. */
const char *
column_constraints_first_choice(Relation table, AttrNumber attnum)
{
	const TupleConstr *constraints = RelationGetDescr(table)->constr;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
	{
		ScalarArrayOpExpr *test = stringToNode(constraints->check[i].ccbin);
		Node *tested = IsA(test, ScalarArrayOpExpr) && test->useOr ? linitial(test->args) : NULL;
		Const *first = NULL;

		while (tested != NULL && IsA(tested, RelabelType))
			tested = (Node *) ((RelabelType *) tested)->arg;
		if (tested != NULL && IsA(tested, Var) && ((Var *) tested)->varattno == attnum &&
			find_constant(lsecond(test->args), &first) && !first->constisnull &&
			first->constlen == -1 &&
			type_lookup(first->consttype).typcategory == TYPCATEGORY_STRING)
			return TextDatumGetCString(first->constvalue);
	}
	return NULL;
}

/*
 * expr_vars.c
 *		Makes, renumbers and lists the column references in an expression.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_collate.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "expr/expr_vars.h"
#include "lookup/rel_lookup.h"

/* Makes the Var for one of a table's columns. */
Expr *
expr_column_var(Relation relation, AttrNumber attnum)
{
	Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), attnum - 1);

	return (Expr *)
		makeVar(RULE_VARNO, attnum, column->atttypid, column->atttypmod, column->attcollation, 0);
}

/*
 * Returns a copy of an expression, or a list of them, with the column numbers
 * of a descendant, where columns may be in another order.
 */
Expr *
expr_map_to_leaf(Expr *expr, Oid from, Relation leaf)
{
	Relation ancestor;
	AttrMap *map;
	bool whole_row;

	if (expr == NULL || from == RelationGetRelid(leaf))
		return copyObject(expr);

	ancestor = rel_open_unlocked(from);
	map = compat_map_columns(RelationGetDescr(ancestor), RelationGetDescr(leaf));
	RelationClose(ancestor);
	return (Expr *) map_variable_attnos((Node *) expr, RULE_VARNO, 0, map, InvalidOid, &whole_row);
}

/* Replaces tableoid, the one system column that a generated column may read, by its value. */
static Node *
fix_tableoid(Node *node, void *leaf)
{
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varattno == TableOidAttributeNumber)
		return (Node *) makeConst(OIDOID,
								  -1,
								  InvalidOid,
								  sizeof(Oid),
								  ObjectIdGetDatum(RelationGetRelid((Relation) leaf)),
								  false,
								  true);
	return expression_tree_mutator(node, fix_tableoid, leaf);
}

/* Gives an expression the collation of the column or call that it replaces. */
Expr *
expr_with_collation(Expr *expr, Oid collation)
{
	CollateExpr *collated;

	if (!OidIsValid(collation) || collation == exprCollation((Node *) expr))
		return expr;
	collated = makeNode(CollateExpr);
	collated->arg = expr;
	collated->collOid = collation;
	collated->location = -1;
	return (Expr *) collated;
}

/* The tree mutator of expr_expand_virtual(). */
static Node *
expand_virtual(Node *node, void *arg)
{
	Relation leaf = arg;
	Var *var = (Var *) node;
	Node *definition;

	if (node == NULL)
		return NULL;
	if (!IsA(node, Var) || var->varattno <= 0 ||
		!compat_column_is_virtual(TupleDescAttr(RelationGetDescr(leaf), var->varattno - 1)))
		return expression_tree_mutator(node, expand_virtual, leaf);

	definition = fix_tableoid(build_column_default(leaf, var->varattno), leaf);
	return (Node *) expr_with_collation((Expr *) definition, var->varcollid);
}

/* Replaces virtual generated columns, which are NULL in the WAL, by their expressions. */
Expr *
expr_expand_virtual(Expr *expr, Relation leaf)
{
	return (Expr *) expand_virtual((Node *) expr, leaf);
}

/* The tree walker of expr_input_columns(). */
static bool
collect_inputs(Node *node, void *arg)
{
	Bitmapset **inputs = arg;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		*inputs = bms_add_member(*inputs, ((Var *) node)->varattno);
	return expression_tree_walker(node, collect_inputs, inputs);
}

/* Returns the numbers of the columns that a checked expression reads. */
Bitmapset *
expr_input_columns(Expr *expr)
{
	Bitmapset *inputs = NULL;

	(void) collect_inputs((Node *) expr, &inputs);
	return inputs;
}

/*
 * column_default.c
 *		Deparses a column's default without locking any relation.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "lookup/column_default.h"
#include "lookup/invalidation.h"
#include "lookup/rowtype_cache.h"

/* The argument and result of deparse(). */
typedef struct DeparseCall
{
	const char *tree;
	char *source;
} DeparseCall;

/* Returns a column's default as a serialized tree, or NULL. */
static const char *
find_default(TupleDesc desc, AttrNumber attnum)
{
	if (desc->constr == NULL || TupleDescAttr(desc, attnum - 1)->attgenerated)
		return NULL;
	for (int i = 0; i < desc->constr->num_defval; i++)
		if (desc->constr->defval[i].adnum == attnum)
			return desc->constr->defval[i].adbin;
	return NULL;
}

/* check_functions_in_node() callback. */
static bool
depend_on_function(Oid function, void *arg)
{
	inval_depend_on_function(function);
	return false;
}

/*
 * Collects the row types in an expression, and records that plans depend on
 * the objects that it names: renaming those does not invalidate the table.
 */
static bool
named_objects_walker(Node *node, void *arg)
{
	List **rowtypes = arg;

	if (node == NULL)
		return false;
	if (IsA(node, Const) && ((Const *) node)->consttype == REGCLASSOID &&
		!((Const *) node)->constisnull)
		inval_depend_on_relation(DatumGetObjectId(((Const *) node)->constvalue));
	if (!IsA(node, List))
		*rowtypes = rowtypes_append(*rowtypes, exprType(node));
	(void) check_functions_in_node(node, depend_on_function, NULL);
	return expression_tree_walker(node, named_objects_walker, arg);
}

/* Runs pg_get_expr().  Given the table it would lock it, and a default has no Vars that need it. */
static void
deparse(void *arg)
{
	DeparseCall *call = arg;
	Datum source = DirectFunctionCall2(pg_get_expr,
									   CStringGetTextDatum(call->tree),
									   ObjectIdGetDatum(InvalidOid));

	call->source = TextDatumGetCString(source);
}

/*
 * Returns a column's default as SQL, under the current settings, or NULL if it
 * has none.  A generated column's expression does not count as one.
 */
char *
column_default_deparse(TupleDesc desc, AttrNumber attnum)
{
	DeparseCall call = {.tree = find_default(desc, attnum)};
	List *rowtypes = NIL;

	if (call.tree == NULL)
		return NULL;
	(void) named_objects_walker(stringToNode(call.tree), &rowtypes);
	rowtypes_call_unlocked(rowtypes, deparse, &call);
	return call.source;
}

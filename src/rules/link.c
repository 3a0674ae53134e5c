/*
 * link.c
 *		The part of a rule that depends on a row of another table.
 *
 * A Link stands for "columns IN (SELECT key FROM table WHERE filter AND next)",
 * whether it was written so or found among the foreign keys.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "expr/expr_simplify.h"
#include "expr/expr_vars.h"
#include "rules/link.h"

/* Is it one of the types that a foreign key may mix freely? */
static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Casts an expression, or returns NULL if it cannot be. */
static Expr *
cast(Expr *expr, Oid type, CoercionContext context)
{
	Node *node = (Node *) expr;

	return (Expr *) coerce_to_target_type(
		NULL, node, exprType(node), type, -1, context, COERCE_IMPLICIT_CAST, -1);
}

/* The type as which a key column and its references are compared. */
static Oid
comparison_type(const Var *key)
{
	Oid type = getBaseType(key->vartype);

	return is_integer(type) ? INT8OID : type;
}

/* Casts a link's columns, or its key, to the types as which they are compared. */
List *
link_comparable(const Link *link, List *vars)
{
	List *exprs = NIL;
	ListCell *var;
	ListCell *key;

	forboth (var, vars, key, link->key)
	{
		Expr *expr = cast(lfirst(var), comparison_type(lfirst(key)), COERCION_IMPLICIT);

		exprs = lappend(exprs, expr_with_collation(expr, lfirst_node(Var, key)->varcollid));
	}
	return exprs;
}

/* Refuses a pair of columns that cannot be looked up in a hash table. */
static void
check_pair(Relation child, const Var *column, Relation parent, const Var *key)
{
	Oid type = comparison_type(key);

	if (compat_column_is_virtual(TupleDescAttr(RelationGetDescr(child), column->varattno - 1)) ||
		cast((Expr *) unconstify(Var *, column), type, COERCION_IMPLICIT) == NULL ||
		!OidIsValid(lookup_type_cache(type, TYPECACHE_HASH_PROC)->hash_proc))
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("cannot follow column \"%s\" of table \"%s\" to table \"%s\"",
					   get_attname(RelationGetRelid(child), column->varattno, false),
					   RelationGetRelationName(child),
					   RelationGetRelationName(parent)),
				errdetail(
					"The column must be stored and of the key's type, and that must be hashable."),
				errhint("Choose another link with option \"via\"."));
}

/* Makes a link without conditions.  "child" is the foreign key's table, or a descendant. */
Link *
link_create(const ForeignKey *foreign_key, Relation child, Relation parent)
{
	Link *link = palloc(sizeof(Link));
	ListCell *column;
	ListCell *key;

	*link = (Link){.table = foreign_key->parent, .is_enforced = foreign_key->name != NULL};
	forboth (column, foreign_key->columns, key, foreign_key->key)
	{
		const char *name = get_attname(foreign_key->child, (AttrNumber) lfirst_int(column), false);
		AttrNumber attnum = get_attnum(RelationGetRelid(child), name);

		link->columns = lappend(link->columns, expr_column_var(child, attnum));
		link->key = lappend(link->key, expr_column_var(parent, (AttrNumber) lfirst_int(key)));
		link->is_nullable |= compat_column_is_nullable(RelationGetDescr(child), attnum);
		check_pair(child, llast(link->columns), parent, llast(link->key));
	}
	return link;
}

/* Are values of a key column equal only if they are the same, unlike 1.0 and 1.00? */
static bool
equals_by_image(const Var *key)
{
	Oid type = getBaseType(key->vartype);

	if (type == TEXTOID || type == VARCHAROID)
		return get_collation_isdeterministic(key->varcollid);
	return is_integer(type) || type == UUIDOID || type == DATEOID || type_is_enum(type);
}

/* Does a referring row hold all that the link's conditions read of the row that it refers to? */
static bool
reads_only_key(const Link *link)
{
	Bitmapset *inputs = expr_input_columns((Expr *) list_make2(link->filter, link->route));
	ListCell *cell;

	foreach (cell, link->key)
		if (equals_by_image(lfirst(cell)))
			inputs = bms_del_member(inputs, lfirst_node(Var, cell)->varattno);
	return bms_is_empty(inputs);
}

/* A tree mutator that puts a link's columns in the places of its key's. */
static Node *
replace_key(Node *node, void *arg)
{
	const Link *link = arg;
	ListCell *column;
	ListCell *cell;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, replace_key, arg);
	forboth (column, link->columns, cell, link->key)
	{
		const Var *key = lfirst(cell);

		if (key->varattno == ((Var *) node)->varattno)
			return (Node *) expr_with_collation(cast(copyObject(lfirst(column)),
													 getBaseType(key->vartype),
													 COERCION_ASSIGNMENT),
												key->varcollid);
	}
	pg_unreachable();
}

/* The condition that a link's columns refer to a row at all, or NULL if they always do. */
static Node *
is_not_null(const Link *link)
{
	Node *condition = NULL;
	ListCell *cell;

	foreach (cell, link->is_nullable ? link->columns : NIL)
	{
		NullTest *test = makeNode(NullTest);

		*test = (NullTest){test->xpr, lfirst(cell), IS_NOT_NULL, .location = -1};
		condition = make_and_qual(condition, (Node *) test);
	}
	return condition;
}

/*
 * Returns a path less those of its last links that need no look-up.  "tenant_id IN
 * (SELECT id FROM tenants WHERE id = 7)" is "tenant_id = 7", given the foreign key.
 * If no link is left, that goes into the referring table's *filter and *route.
 */
Link *
link_shorten(const Link *path, Expr **filter, Expr **route)
{
	Link *link;

	if (path == NULL)
		return NULL;
	link = palloc(sizeof(Link));
	*link = *path;
	link->next = link_shorten(path->next, &link->filter, &link->route);
	if (link->next != NULL || !link->is_enforced || !reads_only_key(link))
		return link;

	*filter = (Expr *) make_and_qual(make_and_qual(is_not_null(link),
												   replace_key((Node *) link->filter, link)),
									 (Node *) *filter);
	if (link->route != NULL)
		*route = (Expr *) replace_key((Node *) link->route, link);
	return NULL;
}

/* The route at the end of a path, or NULL. */
Expr *
link_final_route(const Link *link)
{
	while (link->next != NULL)
		link = link->next;
	return link->route;
}

/* The columns of its table that a link reads. */
Bitmapset *
link_parent_columns(const Link *link)
{
	return expr_input_columns((Expr *) list_make4(link->key,
												  link->filter,
												  link->route,
												  link->next ? link->next->columns : NIL));
}

/*
 * Describes which rows a link leads to, whatever columns it starts from, so that
 * equal() can compare two.  Each element is a list of expressions on one table.
 */
List *
link_signature(const Link *link, const Options *options)
{
	List *signature = NIL;

	for (; link != NULL; link = link->next)
	{
		Const *table = makeConst(
			OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(link->table), false, true);

		signature = lappend(signature,
							list_make5(table,
									   link->key,
									   link->filter ? expr_simplify(link->filter, options) : NULL,
									   link->route ? expr_simplify(link->route, options) : NULL,
									   link->next ? link->next->columns : NIL));
	}
	return signature;
}

/* An expression, or a list of them, on a table as SQL. */
static char *
deparse(void *node, const RelationName *table)
{
	return deparse_expression(node, deparse_context_for(table->name, table->relid), false, false);
}

/* The condition that a table's rows have a path and pass a filter, as SQL.  Any may be NULL. */
char *
link_deparse_where(const Link *link, Expr *filter, const RelationName *table)
{
	const RelationName *parent = link ? rel_require(link->table) : NULL;
	const char *where;
	StringInfoData sql;

	if (link == NULL)
		return filter ? deparse(filter, table) : NULL;
	initStringInfo(&sql);
	appendStringInfo(&sql,
					 list_length(link->columns) > 1 ? "(%s)" : "%s",
					 deparse(link->columns, table));
	appendStringInfo(&sql,
					 " IN (SELECT %s FROM %s",
					 deparse(link->key, parent),
					 rel_quoted_name(parent));
	if ((where = link_deparse_where(link->next, link->filter, parent)) != NULL)
		appendStringInfo(&sql, " WHERE %s", where);
	appendStringInfoChar(&sql, ')');
	if (filter != NULL)
		appendStringInfo(&sql, " AND %s", deparse(filter, table));
	return sql.data;
}

/* OIDs of the tables that store the rows which a link to a table can refer to. */
List *
link_parent_leaves(Oid table)
{
	List *leaves = NIL;
	ListCell *cell;

	if (rel_require(table)->kind != RELKIND_PARTITIONED_TABLE)
		return list_make1_oid(table);
	foreach (cell, rel_with_descendants(list_make1_oid(table)))
		if (rel_require(lfirst_oid(cell))->kind != RELKIND_PARTITIONED_TABLE)
			leaves = lappend_oid(leaves, lfirst_oid(cell));
	return leaves;
}

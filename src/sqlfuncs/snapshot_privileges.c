/*
 * snapshot_privileges.c
 *		Demands what the SELECT that equals a rule would need.
 *
 * Rows are read from each leaf directly, past the executor's own checks, so
 * these are the only ones.  As in SQL, what counts is the table after FROM.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "sqlfuncs/snapshot_privileges.h"

/* The names of some of the leaf's columns, which are the same throughout a hierarchy. */
static List *
column_names(Oid leaf, const Bitmapset *attnums)
{
	List *names = NIL;

	for (int attnum = -1; (attnum = bms_next_member(attnums, attnum)) >= 0;)
		names = lappend(names, get_attname(leaf, (AttrNumber) attnum, false));
	return names;
}

/* The names of the columns that the query or the view itself reads. */
static List *
selected_columns(Oid leaf, const Rule *rule)
{
	Bitmapset *attnums = expr_input_columns(rule->selection);
	ListCell *cell;

	foreach (cell, rule->columns)
	{
		const RuleColumn *column = lfirst(cell);

		attnums = column->attnum != 0 ? bms_add_member(attnums, column->attnum)
									  : bms_join(attnums, expr_input_columns(column->expr));
	}
	return column_names(leaf, attnums);
}

/* Those that the caller's other options read, which no view vouches for. */
static List *
added_columns(Oid leaf, const Rule *rule)
{
	List *exprs = list_make4(rule->published[ACTION_INSERT],
							 rule->row_filter,
							 rule->route,
							 rule->path ? rule->path->columns : NIL);

	return column_names(leaf, bms_union(expr_input_columns((Expr *) exprs), rule->mask_inputs));
}

/* The names of the rule's output columns. */
static List *
output_columns(const Rule *rule)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, rule->columns)
		names = lappend(names, unconstify(char *, ((RuleColumn *) lfirst(cell))->name));
	return names;
}

/* Does the relation have all of these columns? */
static bool
has_columns(Oid relid, List *names)
{
	ListCell *cell;

	foreach (cell, names)
		if (get_attnum(relid, lfirst(cell)) == InvalidAttrNumber)
			return false;
	return true;
}

/* May the role select these columns of the relation? */
static bool
may_select(Oid role, Oid relid, List *names)
{
	ListCell *cell;

	if (!has_columns(relid, names))
		return false;
	if (pg_class_aclcheck(relid, role, ACL_SELECT) == ACLCHECK_OK)
		return true;
	foreach (cell, names)
		if (pg_attribute_aclcheck(relid, get_attnum(relid, lfirst(cell)), role, ACL_SELECT) !=
			ACLCHECK_OK)
			return false;
	return pg_attribute_aclcheck_all(relid, role, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

/* Raises an error unless it may, and sees every row. */
static void
require_select(Oid role, const RelationName *relation, List *names)
{
	if (!may_select(role, relation->relid, names))
		ereport(
			ERROR,
			errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			relation->kind == RELKIND_VIEW
				? errmsg("permission denied for view \"%s\"", rel_label(relation))
				: errmsg("permission denied for table \"%s\"", rel_label(relation)),
			errhint(
				"Grant role \"%s\" SELECT on every column that the rule outputs, filters or routes by.",
				GetUserNameFromId(role, false)));

	if (check_enable_rls(relation->relid, role, true) == RLS_ENABLED)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row-level security applies to role \"%s\" on table \"%s\"",
					   GetUserNameFromId(role, false),
					   rel_label(relation)),
				errdetail("The stream knows no policies, so it would not match the snapshot."),
				errhint("Use a role with BYPASSRLS, and put the policy's condition in the rule."));
}

/* Likewise for the caller, who also needs USAGE on the schema to name the relation. */
static void
require_own_select(const RelationName *relation, List *names)
{
	(void) LookupExplicitNamespace(relation->schema, false);
	require_select(GetUserId(), relation, names);
}

/* The role whose rights on a view's table count. */
static Oid
view_reader(Oid relid)
{
	Relation view = rel_open_unlocked(relid);
	Oid role = RelationHasSecurityInvoker(view) ? GetUserId() : view->rd_rel->relowner;

	RelationClose(view);
	return role;
}

/* The nearest table of the hierarchy that the caller may read, for a rule without a FROM. */
static const RelationName *
readable_ancestor(const Rule *rule, List *names)
{
	ListCell *cell;

	foreach (cell, rule_lineage(rule->source)->members)
		if (may_select(GetUserId(), ((RelationName *) lfirst(cell))->relid, names))
			return lfirst(cell);
	return rule->source;
}

/* Can the caller put values of its choice into a table? */
static bool
may_write(RelationName *leaf)
{
	ListCell *cell;

	foreach (cell, rule_lineage(leaf)->members)
	{
		Oid relid = ((RelationName *) lfirst(cell))->relid;
		FormData_pg_class table;

		if ((rel_read_class(relid, NULL, &table) &&
			 has_privs_of_role(GetUserId(), table.relowner)) ||
			pg_class_aclcheck(relid, GetUserId(), ACL_INSERT | ACL_UPDATE) == ACLCHECK_OK ||
			pg_attribute_aclcheck_all(relid, GetUserId(), ACL_INSERT | ACL_UPDATE, ACLMASK_ANY) ==
				ACLCHECK_OK)
			return true;
	}
	return false;
}

/* Keeps an ordinary role from using a feed to learn the masks of values that it makes up. */
static void
refuse_probing(const RelationName *leaf, const Rule *rule)
{
	if (rule->has_unchecked_key && !superuser() && !has_rolreplication(GetUserId()) &&
		may_write(rel_name_copy(leaf)))
		ereport(
			ERROR,
			errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to apply a feed's masks to table \"%s\"", rel_label(leaf)),
			errdetail(
				"A role that can write to the table could test guesses against a masked copy."),
			errhint(
				"Use a role that can only read it, or one that has the REPLICATION attribute."));
}

/* Raises an error unless the caller could run the rule's SELECT. */
void
snapshot_require_privileges(const Options *options, const RelationName *leaf, const Rule *rule)
{
	List *selected = selected_columns(leaf->relid, rule);
	List *added = added_columns(leaf->relid, rule);
	const RelationName *from = rule->source;

	refuse_probing(leaf, rule);
	if (OidIsValid(rule->view))
	{
		require_own_select(rel_require(rule->view), output_columns(rule));
		require_select(view_reader(rule->view), from, selected);
	}
	else
	{
		if (options->query == NIL)
			from = readable_ancestor(rule, list_concat_copy(selected, added));
		require_own_select(from, selected);
	}

	for (const Link *link = rule->link; link != NULL; link = link->next)
		require_own_select(rel_require(link->table),
						   column_names(link->table, link_parent_columns(link)));

	/* An inheritance child can have columns that its parent lacks. */
	if (added != NIL)
		require_own_select(has_columns(from->relid, added) ? from : leaf, added);
}

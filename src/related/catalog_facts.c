/*
 * catalog_facts.c
 *		What the conditions on a parent's rows look up in the catalogs as they run.
 *
 * A map holds their results, which DDL can outdate without changing a row or an
 * expression: "plan::text = 'pro'" reads an enum's labels, and a masked route the key.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"

#include "base/try_catch.h"
#include "expr/function_fingerprint.h"
#include "lookup/type_description.h"
#include "masks/mask_key.h"
#include "plan/rule_plan.h"
#include "related/catalog_facts.h"

/* The arguments and the result of check_facts(). */
typedef struct FactCheck
{
	List *facts;
	List *conditions;
	bool hold;
} FactCheck;

/* A tree walker that lists the TypeDescriptions of all values. */
static bool
describe_types(Node *node, void *descriptions)
{
	if (node == NULL)
		return false;
	if (!IsA(node, List) && exprType(node) >= FirstNormalObjectId)
		*(List **) descriptions = type_describe_with_parts(*(List **) descriptions, exprType(node));
	return expression_tree_walker(node, describe_types, descriptions);
}

/* The facts of a list of planned expressions, as Strings that are good only for comparing. */
List *
catalog_facts(List *conditions)
{
	uint64 key = rule_plan_calls_extension((Node *) conditions, NULL) ? mask_key_fingerprint() : 0;
	List *facts = list_make1(makeString(
		psprintf(UINT64_FORMAT "/" UINT64_FORMAT, function_fingerprint((Expr *) conditions), key)));
	List *types = NIL;
	ListCell *type;
	ListCell *cell;

	(void) describe_types((Node *) conditions, &types);
	foreach (type, types)
	{
		const TypeDescription *description = lfirst(type);

		/* A new label changes no value, but a new attribute all. */
		int width = description->kind == TYPTYPE_COMPOSITE ? list_length(description->members) : 0;

		foreach (cell, description->members)
		{
			const TypeMember *member = lfirst(cell);

			facts = lappend(facts,
							makeString(psprintf(
								"%u/%d/%u/%s", description->oid, width, member->id, member->name)));
		}
	}
	return facts;
}

/* Compares facts with the catalogs, for try_catch(). */
static void
check_facts(void *arg)
{
	FactCheck *check = arg;

	check->hold = list_difference(check->facts, catalog_facts(check->conditions)) == NIL;
}

/* Are facts that were read at another time still true?  Not if a function or a type is gone. */
bool
catalog_facts_hold(List *facts, List *conditions)
{
	FactCheck check = {facts, conditions};

	(void) try_catch(check_facts,
					 &check,
					 CATCH_SERVER_ERRORS | CATCH_IN_SUBXACT | CATCH_UNCLASSIFIED);
	return check.hold;
}

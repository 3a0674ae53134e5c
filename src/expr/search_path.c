/*
 * search_path.c
 *		Extends the search path under which a rule's text is analyzed.
 *
 * The path is fixed, so that a rule means the same to every reader.  But a type
 * such as citext silently compares as text unless its own operators are visible,
 * so the schema of each operand's type joins the path.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "expr/search_path.h"
#include "lookup/type_components.h"

/* Replaces the path. */
void
search_path_set(const char *path)
{
	(void) set_config_option(
		"search_path", path, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/* Is the schema searched?  One that the role has no USAGE on never is. */
static bool
is_searched(Oid namespace)
{
	return list_member_oid(fetch_search_path(true), namespace);
}

/* Appends a schema to the path. */
void
search_path_add_schema(Oid namespace)
{
	if (!is_searched(namespace))
		search_path_set(psprintf("%s, %s",
								 namespace_search_path,
								 quote_identifier(get_namespace_name(namespace))));
}

/* Appends the schemas of the extension types that make up a type, or raises an error. */
void
search_path_add_type(ParseState *pstate, int location, Oid type)
{
	ListCell *cell;

	if (type < FirstNormalObjectId)
		return;
	foreach (cell, type_components(type))
	{
		Oid part = lfirst_oid(cell);
		Oid namespace;

		if (part < FirstNormalObjectId || get_typtype(part) != TYPTYPE_BASE || type_is_array(part))
			continue;
		namespace = get_object_namespace(&(ObjectAddress){TypeRelationId, part});
		search_path_add_schema(namespace);
		if (!is_searched(namespace))
			ereport(
				ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for schema %s, which has the operators of type %s",
					   get_namespace_name(namespace),
					   format_type_be(part)),
				errhint(
					"Grant USAGE on the schema, and read earlier changes as a role that had it."),
				parser_errposition(pstate, location));
	}
}

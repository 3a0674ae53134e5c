/*
 * debezium_advice.c
 *		What Flink's reader of the Debezium format cannot take.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "format/debezium/debezium_advice.h"

/* Is it numeric, or a domain or an array of that? */
static bool
holds_numeric(Oid type)
{
	Oid base = getBaseType(type);
	Oid element = get_element_type(base);

	return OidIsValid(element) ? holds_numeric(element) : base == NUMERICOID;
}

/* Format.reader_warnings callback. */
List *
debezium_reader_warnings(const Shape *shape, int actions)
{
	List *warnings = NIL;
	StringInfoData numerics;

	if (shape->identity != IDENTITY_FULL &&
		(actions & (ACTION_BIT(ACTION_UPDATE) | ACTION_BIT(ACTION_DELETE))))
		warnings = lappend(
			warnings,
			"Flink needs the whole old row of an UPDATE or DELETE, which takes REPLICA IDENTITY FULL");
	if (actions & ACTION_BIT(ACTION_TRUNCATE))
		warnings = lappend(warnings, "Flink stops at a TRUNCATE");

	initStringInfo(&numerics);
	for (int i = 0; i < shape->ncolumns; i++)
		if (holds_numeric(shape->columns[i].type))
			appendStringInfo(&numerics,
							 "%s%s",
							 numerics.len > 0 ? ", " : "",
							 quote_identifier(shape->columns[i].name));
	if (numerics.len > 0)
		warnings = lappend(warnings, psprintf("Flink stops at a NaN in %s", numerics.data));
	return warnings;
}

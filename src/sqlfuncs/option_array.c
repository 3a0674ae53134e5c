/*
 * option_array.c
 *		Options given to a SQL function as name and value pairs.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "sqlfuncs/option_array.h"

/* Raises an error about the array of options. */
static void
refuse_if(bool wrong, int sqlstate, const char *message)
{
	if (wrong)
		ereport(ERROR,
				errcode(sqlstate),
				errmsg("%s", message),
				errhint("Give names and values in turn, as in ('tables', 'orders')."));
}

/* Reads a function's argument into DefElems.  A NULL is refused, since it could lift a rule. */
List *
option_array_pairs(FunctionCallInfo fcinfo, int argument)
{
	ArrayType *array = PG_ARGISNULL(argument) ? NULL : PG_GETARG_ARRAYTYPE_P(argument);
	List *given = NIL;
	Datum *items;
	int count;

	refuse_if(array == NULL || array_contains_nulls(array),
			  ERRCODE_NULL_VALUE_NOT_ALLOWED,
			  "options must not be null");
	refuse_if(ARR_NDIM(array) > 1,
			  ERRCODE_INVALID_PARAMETER_VALUE,
			  "options must be a one-dimensional array");
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
	refuse_if(count % 2 != 0, ERRCODE_INVALID_PARAMETER_VALUE, "options must come in pairs");

	for (int i = 0; i < count; i += 2)
		given = lappend(given,
						makeDefElem(TextDatumGetCString(items[i]),
									(Node *) makeString(TextDatumGetCString(items[i + 1])),
									-1));
	return given;
}

/* Parses a function's first argument as a reader's options. */
Options *
options_from_array(FunctionCallInfo fcinfo)
{
	return options_parse(option_array_pairs(fcinfo, 0), "filterdecode");
}

/*
 * stable_functions.c
 *		The built-in functions that a rule may call though they are not immutable.
 */
#include "postgres.h"

#include "nodes/primnodes.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "expr/stable_functions.h"

/* Only the prefix TM makes a pattern for times depend on the locale. */
static bool
is_locale_free_pattern(Node *pattern)
{
	const char *written;

	if (!IsA(pattern, Const) || ((Const *) pattern)->constisnull)
		return false;
	written = TextDatumGetCString(((Const *) pattern)->constvalue);
	return strstr(written, "TM") == NULL && strstr(written, "tm") == NULL;
}

StableReason
stable_function_reason(Oid function, List *args)
{
	switch (function)
	{
		case F_TO_CHAR_INTERVAL_TEXT:
		case F_TO_CHAR_TIMESTAMP_TEXT:
			return args != NIL && is_locale_free_pattern(llast(args)) ? STABLE_CONSTANT
																	  : STABLE_NONE;
		case F_CONVERT_FROM:
		case F_CONVERT_TO:
		case F_LENGTH_BYTEA_NAME:
		case F_ENUM_FIRST:
		case F_ENUM_LAST:
			return STABLE_CONSTANT;
		case F_ARRAY_TO_STRING_ANYARRAY_TEXT:
		case F_ARRAY_TO_STRING_ANYARRAY_TEXT_TEXT:
		case F_CONCAT:
		case F_CONCAT_WS:
		case F_FORMAT_TEXT:
		case F_FORMAT_TEXT_ANY:
			return STABLE_PRINTS;
		case F_ANYTEXTCAT:
		case F_TEXTANYCAT:
		case F_QUOTE_LITERAL_ANYELEMENT:
		case F_QUOTE_NULLABLE_ANYELEMENT:
			return STABLE_CASTS_TO_TEXT;
		case F_ARRAY_TO_JSON_ANYARRAY:
		case F_JSON_BUILD_ARRAY_:
		case F_JSON_BUILD_ARRAY_ANY:
		case F_JSON_BUILD_OBJECT_:
		case F_JSON_BUILD_OBJECT_ANY:
		case F_JSONB_BUILD_ARRAY_:
		case F_JSONB_BUILD_ARRAY_ANY:
		case F_JSONB_BUILD_OBJECT_:
		case F_JSONB_BUILD_OBJECT_ANY:
		case F_ROW_TO_JSON_RECORD:
		case F_TO_JSON:
		case F_TO_JSONB:
			return STABLE_CASTS_TO_JSON;
		default:
			return STABLE_NONE;
	}
}

/*
 * options.c
 *		Reads the values of options, for the engine and the formats alike.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/closest_match.h"
#include "base/options.h"

/* A bare name, which arrives as a NULL value, means on. */
bool
options_boolean(const char *name, const char *value)
{
	bool result = true;

	if (value != NULL && !parse_bool(value, &result))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"%s\": \"%s\"", name, name_excerpt(value)),
				errhint("Use \"on\" or \"off\"."));
	return result;
}

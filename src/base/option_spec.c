/*
 * option_spec.c
 *		Reads the value of one option, as its OptionSpec says.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "utils/builtins.h"

#include "base/closest_match.h"
#include "base/option_spec.h"

#define UTF8_BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Maps the characters that count as equal in a name to one of them. */
static int
fold_name_char(char c)
{
	return c == '_' ? '-' : pg_ascii_tolower((unsigned char) c);
}

/* Compares the names of options or choices, ignoring case and taking "_" for "-". */
bool
option_names_equal(const char *a, const char *b)
{
	for (; fold_name_char(*a) == fold_name_char(*b); a++, b++)
		if (*a == '\0')
			return true;
	return false;
}

/* Finds an option by name in a table, which may be NULL.  Returns NULL if it is not there. */
const OptionSpec *
option_spec_find(const OptionSpec *specs, const char *name)
{
	for (; specs != NULL && specs->name != NULL; specs++)
		if (option_names_equal(specs->name, name))
			return specs;
	return NULL;
}

/* Raises the error for a value that an option does not take. */
void
option_reject_value(int sqlstate, const char *name, const char *value, const char *hint)
{
	ereport(ERROR,
			errcode(sqlstate),
			errmsg("invalid value for option \"%s\": \"%s\"", name, name_excerpt(value)),
			errhint("%s", hint));
}

/*
 * Returns a copy of a value that must not be blank.  A blank rule is more
 * likely an unset shell variable than a wish to stream everything.
 */
char *
option_require_text(const char *name, const char *value)
{
	if (value == NULL || value[strspn(value, " \t\n\r\f\v")] == '\0')
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" is empty", name),
				errhint("Give it a value, or leave it out; a setting is left out with RESET."));
	return pstrdup(value);
}

/* Parses a Boolean as the server does.  A bare name means on. */
bool
option_parse_boolean(const char *name, const char *value)
{
	bool result = true;

	if (value != NULL && !parse_bool(value, &result))
		option_reject_value(ERRCODE_INVALID_PARAMETER_VALUE, name, value, "Use \"on\" or \"off\".");
	return result;
}

/* Returns the index of a value among the choices, or raises an error that lists them. */
int
option_parse_choice(const char *name, const char *value, const char *const *choices)
{
	ClosestMatch closest = {.given = value};
	StringInfoData valid;

	for (int i = 0; choices[i] != NULL; i++)
		if (option_names_equal(choices[i], value))
			return i;

	initStringInfo(&valid);
	for (int i = 0; choices[i] != NULL; i++)
		appendStringInfo(&valid, "%s\"%s\"", i > 0 ? ", " : "", choices[i]);
	closest_match_consider_all(&closest, choices);
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", name, name_excerpt(value)),
			errdetail("Valid values are %s.", valid.data),
			closest_match_errhint(&closest, "Use one of the valid values."));
}

/*
 * Skips the byte order mark that some editors put at the start of a file, from
 * which a value is often read.  We compare bytes whatever the database's
 * encoding, because clients such as pg_recvlogical send them unconverted.
 */
static const char *
skip_byte_order_mark(const char *value)
{
	size_t length = strlen(UTF8_BYTE_ORDER_MARK);

	if (value != NULL && strncmp(value, UTF8_BYTE_ORDER_MARK, length) == 0)
		return value + length;
	return value;
}

/* Stores an option's value, which is NULL for a bare name, in its field. */
void
option_spec_read(const OptionSpec *spec, const char *value, void *field)
{
	const char *name = spec->name;

	Assert((spec->type == OPTION_CHOICE) == (spec->choices != NULL));
	Assert((spec->type == OPTION_CUSTOM) == (spec->read != NULL));

	value = skip_byte_order_mark(value);
	switch (spec->type)
	{
		case OPTION_RULE:
			*(char **) field = option_require_text(name, value);
			break;
		case OPTION_RULE_LIST:
			*(List **) field = lappend(*(List **) field, option_require_text(name, value));
			break;
		case OPTION_BOOLEAN:
			*(bool *) field = option_parse_boolean(name, value);
			break;
		case OPTION_CHOICE:
			*(int *) field =
				option_parse_choice(name, option_require_text(name, value), spec->choices);
			break;
		case OPTION_CUSTOM:
			spec->read(name, value, field);
			break;
	}
}

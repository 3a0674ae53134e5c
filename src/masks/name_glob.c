/*
 * name_glob.c
 *		A name in which "*" stands for any characters.
 *
 * Names fold and quote as in SQL.  But a pattern such as *phone* is meant to
 * catch "homePhone" too, so without quotes it ignores the case of ASCII letters.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "parser/scansup.h"

#include "masks/name_glob.h"

/* Can it be part of a name without quotes? */
static bool
is_name_character(char c)
{
	return IS_HIGHBIT_SET(c) || isalnum((unsigned char) c) || c == '_' || c == '$';
}

/* Appends the text between double quotes, and returns its end, or NULL if it has none. */
static const char *
read_quoted(const char *at, StringInfo part)
{
	for (at++; *at != '"' || at[1] == '"'; at += *at == '"' ? 2 : 1)
	{
		if (*at == '\0')
			return NULL;
		appendStringInfoChar(part, *at);
	}
	return at + 1;
}

/* Appends text without quotes, folded, and returns its end. */
static const char *
read_unquoted(const char *at, StringInfo part)
{
	int length = 0;

	while (is_name_character(at[length]))
		length++;
	appendStringInfoString(part, downcase_identifier(at, length, false, false));
	return at + length;
}

/* Reads a name or a pattern, and moves the cursor past it.  Returns false if there is none. */
bool
name_glob_read(const char **cursor, NameGlob *glob)
{
	const char *at = *cursor;
	bool has_text = false;
	StringInfoData part;

	*glob = (NameGlob){.ignores_case = true};
	initStringInfo(&part);
	while (at != NULL && (*at == '*' || *at == '"' || is_name_character(*at)))
	{
		glob->ignores_case &= *at != '"';
		if (*at == '*')
		{
			glob->parts = lappend(glob->parts, pstrdup(part.data));
			resetStringInfo(&part);
			at++;
		}
		else
			at = *at == '"' ? read_quoted(at, &part) : read_unquoted(at, &part);
		has_text |= part.len > 0;
	}
	if (at == NULL || (!has_text && glob->parts == NIL))
		return false;

	if (glob->parts == NIL)
	{
		truncate_identifier(part.data, part.len, false);
		*glob = (NameGlob){GLOB_EXACT, pstrdup(part.data)};
	}
	else if (has_text)
	{
		glob->kind = GLOB_PATTERN;
		glob->parts = lappend(glob->parts, pstrdup(part.data));
	}
	else
		*glob = (NameGlob){GLOB_ANY};
	pfree(part.data);
	*cursor = at;
	return true;
}

/* Does the name have these parts in order, the first at its start and the last at its end? */
static bool
has_parts(const char *name, List *parts)
{
	const char *first = linitial(parts);
	const char *last = llast(parts);

	if (strncmp(name, first, strlen(first)) != 0)
		return false;
	name += strlen(first);
	for (int i = 1; i < list_length(parts) - 1; i++)
	{
		name = strstr(name, list_nth(parts, i));
		if (name == NULL)
			return false;
		name += strlen(list_nth(parts, i));
	}
	return strlen(name) >= strlen(last) && strcmp(name + strlen(name) - strlen(last), last) == 0;
}

/* Does it match a name from the catalogs? */
bool
name_glob_matches(const NameGlob *glob, const char *name)
{
	char folded[NAMEDATALEN];

	if (glob->kind != GLOB_PATTERN)
		return glob->kind == GLOB_ANY || strcmp(glob->name, name) == 0;
	strlcpy(folded, name, sizeof(folded));
	for (char *at = folded; glob->ignores_case && *at != '\0'; at++)
		*at = (char) pg_ascii_tolower(*at);
	return has_parts(folded, glob->parts);
}

/* Orders globs, so that equal ones can be found by sorting. */
int
name_glob_compare(const NameGlob *a, const NameGlob *b)
{
	int order = (int) a->kind - (int) b->kind;

	if (order == 0 && a->kind == GLOB_EXACT)
		return strcmp(a->name, b->name);
	if (order == 0)
		order = a->ignores_case - b->ignores_case;
	if (order == 0)
		order = list_length(a->parts) - list_length(b->parts);
	for (int i = 0; order == 0 && i < list_length(a->parts); i++)
		order = strcmp(list_nth(a->parts, i), list_nth(b->parts, i));
	return order;
}

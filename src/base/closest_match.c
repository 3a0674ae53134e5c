/*
 * closest_match.c
 *		Finds the valid name that a misspelt one was probably meant to be, for hints.
 *
 * The server decides what is near enough to suggest.  We add that letter case,
 * double quotes and a qualifier that both names have do not count.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "utils/formatting.h"

#include "base/closest_match.h"
#include "base/compat.h"

/* The most edits that a suggestion may need, as in the server's hints about columns. */
#define MAX_DISTANCE 3

/* No valid name is longer than this, even if it is qualified and quoted. */
#define MAX_NAME_BYTES (2 * NAMEDATALEN + 8)

/* Returns what was given, cut short if it is too long to be a name, for use in a message. */
const char *
name_excerpt(const char *given)
{
	int length = pg_mbcliplen(given,
							  (int) strnlen(given, MAX_NAME_BYTES + MAX_MULTIBYTE_CHAR_LEN),
							  MAX_NAME_BYTES);

	return given[length] == '\0' ? given : psprintf("%.*s...", length, given);
}

/* Returns a copy of a name in lower case and without double quotes. */
static char *
normalize_name(const char *name)
{
	char *normalized = str_tolower(name, strlen(name), DEFAULT_COLLATION_OID);
	char *cursor = normalized;

	for (const char *next = normalized; *next != '\0'; next++)
		if (*next != '"')
			*cursor++ = *next;
	*cursor = '\0';
	return normalized;
}

/*
 * Returns the length of a qualifier such as "public." that both names have.
 * Longer names may differ by more, so it would make any two short ones near.
 */
static size_t
common_qualifier_length(const char *a, const char *b)
{
	size_t length = 0;

	for (size_t i = 0; a[i] != '\0' && a[i] == b[i]; i++)
		if (a[i] == '.')
			length = i + 1;
	return length;
}

/* Returns the edit distance between two names, or -1 if they are not near. */
static int
distance_if_near(const char *given, const char *candidate)
{
	char *a = normalize_name(given);
	char *b = normalize_name(candidate);
	size_t skipped = common_qualifier_length(a, b);
	int distance = compat_closest_match_distance(a + skipped, b + skipped, MAX_DISTANCE);

	pfree(a);
	pfree(b);
	return distance;
}

/* Remembers a valid name, without copying it, if it is near and the nearest so far. */
void
closest_match_consider(ClosestMatch *closest, const char *candidate)
{
	int distance;

	if (strnlen(closest->given, MAX_NAME_BYTES + 1) > MAX_NAME_BYTES)
		return;
	distance = distance_if_near(closest->given, candidate);
	if (distance >= 0 && (closest->nearest == NULL || distance < closest->distance))
	{
		closest->nearest = candidate;
		closest->distance = distance;
	}
}

/* Does the same for each name in an array that ends with NULL. */
void
closest_match_consider_all(ClosestMatch *closest, const char *const *candidates)
{
	for (; *candidates != NULL; candidates++)
		closest_match_consider(closest, *candidates);
}

/* Inside ereport(), suggests the nearest name, or gives the hint "otherwise" if none was near. */
int
closest_match_errhint(const ClosestMatch *closest, const char *otherwise)
{
	if (closest->nearest == NULL)
		return errhint("%s", otherwise);
	return errhint("Perhaps you meant \"%s\".", closest->nearest);
}

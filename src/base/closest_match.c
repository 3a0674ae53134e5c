/*
 * closest_match.c
 *		The nearest valid name, for hints.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/varlena.h"

#include "base/closest_match.h"

/* Edit distance is quadratic, and no valid name is longer than this. */
#define COMPARED_BYTES (2 * NAMEDATALEN + 8)

static int
comparable_length(const char *given)
{
	return pg_mbcliplen(given,
						(int) strnlen(given, COMPARED_BYTES + MAX_MULTIBYTE_CHAR_LEN),
						COMPARED_BYTES);
}

/* What was given, cut short if it is too long to be a name. */
const char *
name_excerpt(const char *given)
{
	int length = comparable_length(given);

	return given[length] == '\0' ? given : psprintf("%.*s...", length, given);
}

void
closest_match_consider(ClosestMatch *closest, const char *candidate)
{
	const char *given = closest->given;
	int length = comparable_length(given);
	int distance =
		varstr_levenshtein(given, length, candidate, (int) strlen(candidate), 1, 1, 1, true);

	if (closest->nearest == NULL || distance < closest->distance)
	{
		closest->nearest = candidate;
		closest->distance = distance;
	}
}

/* The array ends with NULL. */
void
closest_match_consider_all(ClosestMatch *closest, const char *const *candidates)
{
	for (; *candidates != NULL; candidates++)
		closest_match_consider(closest, *candidates);
}

/* For use inside ereport(). */
int
closest_match_errhint(const ClosestMatch *closest, const char *otherwise)
{
	if (closest->nearest == NULL)
		return errhint("%s", otherwise);
	return errhint("Perhaps you meant \"%s\".", closest->nearest);
}

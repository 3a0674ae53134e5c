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
suggest_excerpt(const char *given)
{
	int length = comparable_length(given);

	return given[length] == '\0' ? given : psprintf("%.*s...", length, given);
}

void
suggest_consider(Suggestion *suggestion, const char *candidate)
{
	const char *given = suggestion->given;
	int length = comparable_length(given);
	int distance =
		varstr_levenshtein(given, length, candidate, (int) strlen(candidate), 1, 1, 1, true);

	if (suggestion->nearest == NULL || distance < suggestion->distance)
	{
		suggestion->nearest = candidate;
		suggestion->distance = distance;
	}
}

/* The array ends with NULL. */
void
suggest_consider_all(Suggestion *suggestion, const char *const *candidates)
{
	for (; *candidates != NULL; candidates++)
		suggest_consider(suggestion, *candidates);
}

/* For use inside ereport(). */
int
suggest_errhint(const Suggestion *suggestion, const char *otherwise)
{
	if (suggestion->nearest == NULL)
		return errhint("%s", otherwise);
	return errhint("Perhaps you meant \"%s\".", suggestion->nearest);
}

/*
 * unknown_column.c
 *		The error for a column that a rule names and its table lacks.
 *
 * Often no column was meant at all, but a string in the wrong kind of quotes.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/rel.h"

#include "base/closest_match.h"
#include "expr/unknown_column.h"
#include "lookup/rel_lookup.h"

/* Does the text have the curly quotes that word processors put for straight ones? */
static bool
has_typographic_quotes(const char *text)
{
	/* U+2018, U+2019, U+201C and U+201D, in UTF-8 */
	static const char *const quotes[] = {"\xE2\x80\x98",
										 "\xE2\x80\x99",
										 "\xE2\x80\x9C",
										 "\xE2\x80\x9D"};

	for (size_t i = 0; i < lengthof(quotes); i++)
		if (strstr(text, quotes[i]) != NULL)
			return true;
	return false;
}

/* For use inside ereport() or an error context callback; adds a hint if the text has any. */
int
errhint_typographic_quotes(const char *text)
{
	if (!has_typographic_quotes(text))
		return 0;
	return errhint(
		"Replace the typographic quotes with straight ones: ' around a string, \" around a name.");
}

/* For use inside ereport(); adds the hint that best explains the name. */
static int
errhint_unknown_column(TupleDesc desc, const char *name, bool double_quoted)
{
	ClosestMatch closest = {.given = name};

	if (has_typographic_quotes(name))
		return errhint_typographic_quotes(name);

	for (int i = 0; i < desc->natts; i++)
	{
		const char *column = NameStr(TupleDescAttr(desc, i)->attname);

		if (TupleDescAttr(desc, i)->attisdropped)
			continue;
		if (pg_strcasecmp(column, name) == 0)
			return errhint("Perhaps you meant \"%s\". A name keeps its case only in double quotes.",
						   column);
		closest_match_consider(&closest, column);
	}

	/* A short string, such as a country's code, is near many a short name. */
	if (double_quoted && (closest.nearest == NULL || closest.distance * 3 > (int) strlen(name)))
		return errhint("Double quotes enclose a name. For a string, use single quotes: %s.",
					   quote_literal_cstr(name));
	return closest_match_errhint(
		&closest,
		"Correct the rule, or exclude the table. To read the changes from before the column was dropped or renamed, add missing-ok=on.");
}

/* Raises the error.  For a name that is not part of SQL text, pass NULL and -1. */
void
unknown_column_error(Relation relation, const char *name, ParseState *pstate, int location)
{
	const char *table = rel_label(rel_require(RelationGetRelid(relation)));
	bool double_quoted = pstate != NULL && location >= 0 && pstate->p_sourcetext[location] == '"';

	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("column \"%s\" does not exist in table \"%s\"", name, table),
			errhint_unknown_column(RelationGetDescr(relation), name, double_quoted),
			parser_errposition(pstate, location));
}

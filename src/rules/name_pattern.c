/*
 * name_pattern.c
 *		Lists of names and patterns, as options give them.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "base/closest_match.h"
#include "rules/name_pattern.h"
#include "rules/rule.h"

typedef struct Scanner
{
	const char *option;
	const char *text;
	const char *next;
} Scanner;

static void
refuse_syntax(const Scanner *scanner)
{
	ereport(
		ERROR,
		errcode(ERRCODE_INVALID_NAME),
		errmsg("invalid name in option \"%s\" at character %d",
			   scanner->option,
			   pg_mbstrlen_with_len(scanner->text, (int) (scanner->next - scanner->text)) + 1),
		errhint(
			"Write name, schema.name, schema.* or *.name, with commas between them and double quotes as in SQL."));
}

static void
skip_spaces(Scanner *scanner)
{
	while (scanner_isspace(*scanner->next))
		scanner->next++;
}

static bool
accept_char(Scanner *scanner, char c)
{
	skip_spaces(scanner);
	if (*scanner->next != c)
		return false;
	scanner->next++;
	return true;
}

static bool
is_unquoted_char(char c)
{
	return c != '\0' && !scanner_isspace(c) && strchr(",.\"*", c) == NULL;
}

/* The opening quote has been read. */
static char *
scan_quoted(Scanner *scanner)
{
	StringInfoData name;
	char *result;

	initStringInfo(&name);
	for (; scanner->next[0] != '"' || scanner->next[1] == '"'; scanner->next++)
	{
		if (*scanner->next == '\0')
			refuse_syntax(scanner);
		if (*scanner->next == '"')
			scanner->next++;
		appendStringInfoChar(&name, *scanner->next);
	}
	if (name.len == 0)
		refuse_syntax(scanner);
	scanner->next++;
	truncate_identifier(name.data, name.len, false);
	result = pstrdup(name.data);
	pfree(name.data);
	return result;
}

static const char *
scan_part(Scanner *scanner)
{
	const char *start;

	if (accept_char(scanner, '*'))
		return ANY_NAME;
	if (accept_char(scanner, '"'))
		return scan_quoted(scanner);

	start = scanner->next;
	while (is_unquoted_char(*scanner->next))
		scanner->next++;
	if (scanner->next == start)
		refuse_syntax(scanner);
	return downcase_truncate_identifier(start, (int) (scanner->next - start), false);
}

static bool
accept_only(Scanner *scanner)
{
	skip_spaces(scanner);
	if (pg_strncasecmp(scanner->next, "only", 4) != 0 || !scanner_isspace(scanner->next[4]))
		return false;
	scanner->next += 4;
	return true;
}

static NamePattern *
scan_pattern(Scanner *scanner)
{
	NamePattern *pattern = palloc0(sizeof(NamePattern));

	pattern->only = accept_only(scanner);
	pattern->name = scan_part(scanner);
	if (accept_char(scanner, '.'))
	{
		pattern->schema = pattern->name;
		pattern->name = scan_part(scanner);
	}
	else if (name_pattern_has_wildcard(pattern))
		refuse_syntax(scanner); /* one schema's tables, or all? */
	return pattern;
}

/* Returns a list of NamePattern. */
List *
name_patterns_parse(const char *option, const char *text)
{
	Scanner scanner = {option, text, text};
	List *patterns = NIL;

	do
	{
		patterns = lappend(patterns, scan_pattern(&scanner));
		rule_check_count(list_length(patterns));
	} while (accept_char(&scanner, ','));

	if (*scanner.next != '\0')
		refuse_syntax(&scanner);
	return patterns;
}

/* Returns a list of strings, for objects that are in no schema. */
List *
identifier_list_parse(const char *option, const char *text)
{
	List *names;

	if (!SplitIdentifierString(pstrdup(text), ',', &names) || names == NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_NAME),
				errmsg("invalid name in option \"%s\"", option),
				errhint("Put commas between names, and double quotes as in SQL."));
	rule_check_count(list_length(names));
	return names;
}

static bool
is_wildcard(const char *part)
{
	return part != NULL && strcmp(part, ANY_NAME) == 0;
}

bool
name_pattern_has_wildcard(const NamePattern *pattern)
{
	return is_wildcard(pattern->schema) || is_wildcard(pattern->name);
}

/* Nothing in pg_catalog can be streamed, which leaves public as the default. */
const char *
name_pattern_schema(const NamePattern *pattern)
{
	return pattern->schema ? pattern->schema : "public";
}

bool
name_pattern_matches(const NamePattern *pattern, const RelationName *relation)
{
	return (is_wildcard(pattern->schema) ||
			strcmp(name_pattern_schema(pattern), relation->schema) == 0) &&
		   (is_wildcard(pattern->name) || strcmp(pattern->name, relation->name) == 0);
}

static char *
spell(const char *schema, const char *name)
{
	return psprintf("%s%s%s",
					schema == NULL		  ? ""
					: is_wildcard(schema) ? "*"
										  : quote_identifier(schema),
					schema == NULL ? "" : ".",
					is_wildcard(name) ? "*" : quote_identifier(name));
}

static const char *
label(const NamePattern *pattern)
{
	const char *name = is_wildcard(pattern->name) ? "*" : pattern->name;

	if (pattern->schema == NULL)
		return name;
	return psprintf("%s.%s", is_wildcard(pattern->schema) ? "*" : pattern->schema, name);
}

/* "candidates" are the RelationNames that the pattern could have matched. */
void
name_pattern_refuse_unmatched(const char *option, const char *noun, const NamePattern *pattern,
							  List *candidates)
{
	ClosestMatch closest = {.given = spell(pattern->schema, pattern->name)};
	ListCell *cell;

	foreach (cell, candidates)
	{
		RelationName *candidate = lfirst(cell);
		const char *schema = is_wildcard(pattern->schema) ? ANY_NAME : candidate->schema;

		CHECK_FOR_INTERRUPTS();
		if (pattern->schema == NULL && strcmp(candidate->name, pattern->name) == 0)
		{
			/* The right name in another schema is as near as can be. */
			closest.nearest = spell(schema, candidate->name);
			break;
		}
		if (pattern->schema == NULL && strcmp(schema, "public") == 0)
			schema = NULL;
		closest_match_consider(&closest,
							   spell(schema,
									 is_wildcard(pattern->name) ? ANY_NAME : candidate->name));
	}
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("no %s matches \"%s\" in option \"%s\"", noun, label(pattern), option),
			closest_match_errhint(&closest, "Create it before starting the stream."));
}

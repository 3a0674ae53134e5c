/*
 * name_pattern.h
 *		Lists of names and patterns, as options give them.
 */
#ifndef FILTERDECODE_NAME_PATTERN_H
#define FILTERDECODE_NAME_PATTERN_H

#include "lookup/rel_lookup.h"

/* No identifier is empty, so the empty string can stand for "*". */
#define ANY_NAME ""

typedef struct NamePattern
{
	const char *schema; /* NULL if unqualified */
	const char *name;
	bool only; /* leave out descendants */
} NamePattern;

extern List *names_parse_patterns(const char *option, const char *text);
extern List *names_parse_identifiers(const char *option, const char *text);
extern bool names_has_wildcard(const NamePattern *pattern);
extern const char *names_schema(const NamePattern *pattern);
extern bool names_match(const NamePattern *pattern, const RelationName *relation);
extern void names_refuse_unmatched(const char *option, const char *noun, const NamePattern *pattern,
								   List *candidates) __attribute__((noreturn));

#endif

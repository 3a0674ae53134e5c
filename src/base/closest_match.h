/*
 * closest_match.h
 *		Finds the valid name that a misspelt one was probably meant to be, for hints.
 */
#ifndef FILTERDECODE_CLOSEST_MATCH_H
#define FILTERDECODE_CLOSEST_MATCH_H

/* Set "given" and zero the rest, then offer each valid name. */
typedef struct ClosestMatch
{
	const char *given;
	const char *nearest; /* NULL until a near candidate is offered */
	int distance;
} ClosestMatch;

extern const char *name_excerpt(const char *given);
extern void closest_match_consider(ClosestMatch *closest, const char *candidate);
extern void closest_match_consider_all(ClosestMatch *closest, const char *const *candidates);
extern int closest_match_errhint(const ClosestMatch *closest, const char *otherwise);

#endif

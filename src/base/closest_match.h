/*
 * closest_match.h
 *		The nearest valid name, for hints.
 */
#ifndef FILTERDECODE_CLOSEST_MATCH_H
#define FILTERDECODE_CLOSEST_MATCH_H

typedef struct ClosestMatch
{
	const char *given;
	const char *nearest; /* NULL until a candidate is offered */
	int distance;
} ClosestMatch;

extern const char *name_excerpt(const char *given);
extern void closest_match_consider(ClosestMatch *closest, const char *candidate);
extern void closest_match_consider_all(ClosestMatch *closest, const char *const *candidates);
extern int closest_match_errhint(const ClosestMatch *closest, const char *otherwise);

#endif

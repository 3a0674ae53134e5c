/*
 * closest_match.h
 *		The nearest valid name, for hints.
 */
#ifndef FILTERDECODE_CLOSEST_MATCH_H
#define FILTERDECODE_CLOSEST_MATCH_H

typedef struct Suggestion
{
	const char *given;
	const char *nearest; /* NULL until a candidate is offered */
	int distance;
} Suggestion;

extern const char *suggest_excerpt(const char *given);
extern void suggest_consider(Suggestion *suggestion, const char *candidate);
extern void suggest_consider_all(Suggestion *suggestion, const char *const *candidates);
extern int suggest_errhint(const Suggestion *suggestion, const char *otherwise);

#endif

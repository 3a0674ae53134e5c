/*
 * name_glob.h
 *		A name in which "*" stands for any characters.
 */
#ifndef FILTERDECODE_NAME_GLOB_H
#define FILTERDECODE_NAME_GLOB_H

#include "nodes/pg_list.h"

/* From the least specific to the most. */
typedef enum GlobKind
{
	GLOB_ANY, /* a bare "*" */
	GLOB_PATTERN,
	GLOB_EXACT,
} GlobKind;

#define NUM_GLOB_KINDS (GLOB_EXACT + 1)

typedef struct NameGlob
{
	GlobKind kind;
	const char *name; /* for GLOB_EXACT */
	List *parts; /* for GLOB_PATTERN: the texts before, between and after the wildcards */
	bool ignores_case; /* a pattern does unless it has quotes */
} NameGlob;

extern bool name_glob_read(const char **cursor, NameGlob *glob);
extern bool name_glob_matches(const NameGlob *glob, const char *name);
extern int name_glob_compare(const NameGlob *a, const NameGlob *b);

#endif

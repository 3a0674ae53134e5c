/*
 * stale.h
 *		The tables of the copy that do not equal the rule's result.
 */
#ifndef FILTERDECODE_STALE_H
#define FILTERDECODE_STALE_H

#include "postgres/pg_target.h"

typedef enum StaleState
{
	STALE_DUE, /* it must be repaired before the next commit */
	STALE_EXPECTED, /* the stream will say again that a part of it is due */
	STALE_WITHHELD, /* the source sends nothing of it, so it stays as it is */
	STALE_IGNORED, /* it is not to be copied */
	STALE_REPAIRED,
} StaleState;

typedef struct Stale
{
	QualifiedName name; /* or NULLs, for all tables */
	StaleState state;
	const char *where; /* if only these rows are due */
	const char *reason;
} Stale;

extern void stale_load(PgTarget *target);
extern Stale *stale_find(const PgTarget *target, QualifiedName name);
extern bool stale_is_whole(const PgTarget *target, QualifiedName name);
extern Stale *stale_note(PgTarget *target, QualifiedName name, StaleState state,
						 const char *reason);
extern void stale_mark(PgTarget *target, QualifiedName name, const char *where, const char *reason);
extern void stale_mark_all(PgTarget *target, const char *reason);
extern void stale_insert(Db *db, QualifiedName name, StaleState state, const char *reason);
extern void stale_delete(Db *db, QualifiedName name);
extern void stale_store(PgTarget *target);

#endif

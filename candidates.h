/*
 * candidates.h
 *		The replica identities that a table could be given.
 */
#ifndef FILTERDECODE_CANDIDATES_H
#define FILTERDECODE_CANDIDATES_H

#include "plan.h"

typedef struct Candidate
{
	ReplicaIdentity identity;
	char *sql; /* gives the table this identity, and can be run twice */
} Candidate;

extern List *candidates_by_index(const TablePlan *plan, const Bitmapset *wanted);
extern Candidate *candidates_full(const TablePlan *plan);

#endif

/*
 * identity_candidates.h
 *		The replica identities that a table could be given.
 */
#ifndef FILTERDECODE_IDENTITY_CANDIDATES_H
#define FILTERDECODE_IDENTITY_CANDIDATES_H

#include "plan/table_plan.h"

typedef struct IdentityCandidate
{
	ReplicaIdentity identity;
	char *sql; /* gives the table this identity, and can be run twice */
} IdentityCandidate;

extern List *identity_candidates_by_index(const TablePlan *plan, const Bitmapset *wanted,
										  bool keep_primary_key);
extern IdentityCandidate *identity_candidate_full(const TablePlan *plan);

#endif

/*
 * publication_identity.h
 *		Foresees when a publication makes the server refuse UPDATE and DELETE.
 */
#ifndef FILTERDECODE_PUBLICATION_IDENTITY_H
#define FILTERDECODE_PUBLICATION_IDENTITY_H

#include "replident.h"

/* What the publications of one table demand of its replica identity. */
typedef struct WriteDemands
{
	Oid leaf;
	List *demands;
	Bitmapset *filtered; /* the columns that their filters read */
} WriteDemands;

extern WriteDemands publication_identity_demands(RelationName *leaf);
extern char *publication_identity_violation(const WriteDemands *demands,
											const ReplicaIdentity *identity);

#endif

/*
 * source_publication.h
 *		Publications as a rule source.
 */
#ifndef FILTERDECODE_SOURCE_PUBLICATION_H
#define FILTERDECODE_SOURCE_PUBLICATION_H

#include "rules/rule.h"

typedef struct PublicationSet PublicationSet;

/* How the publications cover one table. */
typedef struct Coverage
{
	RelationName *named;
	int actions;
	bool listed; /* some publication names the table or an ancestor */
	List *proposals;
} Coverage;

extern PublicationSet *publication_set_create(const char *text, bool missing_ok);
extern List *publication_set_reload(PublicationSet *set);
extern bool publication_set_lists_tables(const PublicationSet *set);
extern Coverage *publication_cover(PublicationSet *set, const Lineage *lineage);
extern Expr *publication_filter(const Coverage *coverage, Action action, Relation leaf);
extern Bitmapset *publication_columns(const Coverage *coverage, Relation leaf);

#endif

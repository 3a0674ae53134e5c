/*
 * source_publication.h
 *		Publications as a rule source.
 */
#ifndef FILTERDECODE_SOURCE_PUBLICATION_H
#define FILTERDECODE_SOURCE_PUBLICATION_H

#include "lib/stringinfo.h"

#include "base/options.h"
#include "rules/rule.h"

typedef struct PublicationSet PublicationSet;

/* How the publications cover one table. */
typedef struct Coverage
{
	RelationName *named;
	int actions;
	bool listed; /* some publication names the table or an ancestor */
	List *proposals;
	const struct Coverage *within; /* a feed's, if these are its reader's publications */
} Coverage;

extern PublicationSet *publication_set_create(const char *text, const Options *options);
extern void publication_set_reload(PublicationSet *set);
extern List *publication_set_present(const PublicationSet *set);
extern void publication_set_warn_of_absent(PublicationSet *set);
extern List *publication_set_listed_tables(const PublicationSet *set);
extern bool publication_set_only_lists(const PublicationSet *set);
extern void publication_append_key(StringInfo key, const Coverage *coverage);
extern Coverage *publication_cover(const PublicationSet *set, const Lineage *lineage);
extern Expr *publication_filter(const Coverage *coverage, Action action, Relation leaf);
extern Bitmapset *publication_columns(const Coverage *coverage, Relation leaf);

#endif

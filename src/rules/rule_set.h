/*
 * rule_set.h
 *		The sources of one stream's rules, as the options give them.
 */
#ifndef FILTERDECODE_RULE_SET_H
#define FILTERDECODE_RULE_SET_H

#include "base/options.h"
#include "masks/mask_set.h"
#include "rules/source_publication.h"
#include "rules/source_query.h"
#include "rules/source_row_filter.h"
#include "rules/source_view.h"
#include "rules/table_set.h"

typedef struct RuleSet RuleSet;

/* How a set's sources depend on a feed; see feed_rules.c. */
typedef struct FeedState
{
	const char *name; /* of the feed that is looked for, or NULL */
	void (*refresh)(RuleSet *set); /* reads it again; NULL if there is no slot */
	void (*meet)(RuleSet *set, RelationName *relation); /* after ruleset_meet(); likewise */
	struct FeedReader *reader; /* for those functions */
	bool is_sent_in_progress; /* the reader takes transactions that have not ended */

	bool governs; /* the feed says what is streamed, and the reader can only narrow that */
	bool is_closed; /* and nothing is, since it is absent or unusable here */
	uint64 version; /* tells its versions apart; 0 if it is absent */
	RuleSet *narrowing; /* the reader's own sources, if the set has the feed's */
} FeedState;

/* A source is NULL if its option was not given. */
struct RuleSet
{
	PublicationSet *publications;
	QuerySet *queries;
	ViewSet *views;
	TableSet *included;
	TableSet *excluded;
	RowFilterSource *row_filter;
	const char *route_by;
	MaskSet *masks;
	LinkSet *links; /* never NULL */
	int actions;
	bool truncates_parents;
	ParseEnv *parse_env;
	FeedState feed;
};

extern RuleSet *ruleset_create(const Options *options);
extern void ruleset_require_still_there(const RuleSet *set);
extern bool ruleset_requests_every_match(const RuleSet *set);
extern List *ruleset_requested_tables(const RuleSet *set);
extern void ruleset_end_start(RuleSet *set);
extern bool ruleset_has_expressions(const RuleSet *set);
extern bool ruleset_has_links(const RuleSet *set);
extern bool ruleset_has_publications(const RuleSet *set);
extern bool ruleset_may_exclude(const RuleSet *set);

extern void ruleset_reload(RuleSet *set);
extern void ruleset_reload_feed(RuleSet *set);
extern void ruleset_reload_publications(RuleSet *set);
extern List *ruleset_present_publications(const RuleSet *set);
extern List *ruleset_exclusions(const RuleSet *set);
extern int ruleset_count_stored(const RuleSet *set);
extern List *ruleset_displaced_by(const RuleSet *set, const RelationName *relation);
extern void ruleset_meet(RuleSet *set, RelationName *relation);
extern void ruleset_warn_of_absent(RuleSet *set, RelationName *table);

#endif

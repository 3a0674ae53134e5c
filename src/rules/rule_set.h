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

/* A source is NULL if its option was not given. */
typedef struct RuleSet
{
	PublicationSet *publications;
	QuerySet *queries;
	ViewSet *views;
	TableSet *included;
	TableSet *excluded;
	RowFilterSource *row_filter;
	const char *route_by;
	MaskSet *masks;
	int actions;
	bool truncates_parents;
	ParseEnv *parse_env;
} RuleSet;

extern RuleSet *ruleset_create(const Options *options);
extern void ruleset_require_still_there(const RuleSet *set);
extern bool ruleset_requests_every_match(const RuleSet *set);
extern List *ruleset_requested_tables(const RuleSet *set);
extern void ruleset_end_start(RuleSet *set);
extern bool ruleset_has_expressions(const RuleSet *set);

extern void ruleset_reload(RuleSet *set);
extern int ruleset_count_stored(const RuleSet *set);
extern List *ruleset_displaced_by(const RuleSet *set, const RelationName *relation);
extern void ruleset_meet(RuleSet *set, RelationName *relation);
extern void ruleset_warn_of_absent(RuleSet *set, RelationName *table);

#endif

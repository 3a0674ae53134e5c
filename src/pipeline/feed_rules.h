/*
 * feed_rules.h
 *		Gives a reader the rules of its feed, as of each change.
 */
#ifndef FILTERDECODE_FEED_RULES_H
#define FILTERDECODE_FEED_RULES_H

#include "access/xlogdefs.h"

#include "feeds/feed_store.h"
#include "rules/rule_set.h"

extern RuleSet *feed_rules_create(Options *options);
extern RuleSet *feed_rules_restore(const Feed *feed, const Options *reader);
extern void feed_rules_refuse_drop(const RuleSet *rules, const SnapshotData *before,
								   const SnapshotData *after, XLogRecPtr lsn);

#endif

/*
 * feed_journal.h
 *		What a feed has come to hide since it was set, kept for the slot's next reader.
 */
#ifndef FILTERDECODE_FEED_JOURNAL_H
#define FILTERDECODE_FEED_JOURNAL_H

#include "rules/rule_set.h"

typedef struct FeedJournal FeedJournal;

extern FeedJournal *feed_journal_read(RuleSet *rules, const char *slot);
extern void feed_journal_catch_up(FeedJournal *journal);
extern void feed_journal_note(FeedJournal *journal, RelationName *relation);

#endif

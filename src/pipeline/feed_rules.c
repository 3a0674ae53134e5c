/*
 * feed_rules.c
 *		Gives a reader the rules of its feed, as of each change.
 *
 * A stream has one RuleSet.  Whenever that is reloaded, we look the feed up and
 * fill the set with the sources of that version, so the rest of the plugin sees a
 * changed feed as it does a replaced view.  The reader's own options only narrow.
 *
 * Where the WAL has no feed, a slot that had one at start streams nothing.  Any
 * other streams by its reader's options, until it comes to a feed.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "utils/memutils.h"

#include "base/side_effect.h"
#include "base/time_zone.h"
#include "base/try_catch.h"
#include "feeds/feed_journal.h"
#include "feeds/feed_memory.h"
#include "pipeline/feed_rules.h"
#include "pipeline/option_parser.h"

/* A comparison needs two, and a transaction that overlaps a change goes back further. */
#define MAX_VERSIONS 4

/* One version of the feed, in a memory context of its own. */
typedef struct FeedVersion
{
	FeedStamp stamp;
	uint64 serial;
	RuleSet *rules; /* NULL if it is unusable */
	FeedJournal *journal;
} FeedVersion;

typedef struct FeedReader
{
	Options *options; /* the stream's, which take on those of each version */
	Options given; /* as they were before that */
	RuleSet *own; /* made of those */
	bool had_feed_at_start;
	XLogRecPtr start_lsn; /* the end of the WAL then */
	List *versions; /* the most recently used first */
	FeedVersion *at_start; /* for work on the present catalogs; see feed_rules_create() */
	uint64 last_serial;
	MemoryContext context;
} FeedReader;

/* The arguments of read_version(). */
typedef struct VersionReading
{
	const FeedReader *reader;
	const char *name;
	FeedVersion *version;
} VersionReading;

/* Makes a stored feed's rules, for the format of some options.  Its names are not checked. */
RuleSet *
feed_rules_restore(const Feed *feed, const Options *reader)
{
	Options *options = options_parse_feed(feed->options, reader);
	RuleSet *rules;

	options->is_stored = true;

	/* Whoever set the feed has had the warning for leaving it out. */
	if (options->time_zone == NULL)
		options->time_zone = time_zone_utc();
	rules = ruleset_create(options);
	feed_memory_import(rules, feed->memory);
	ruleset_end_start(rules);
	return rules;
}

/* Error context callback, for a reader that gave no such options and would wonder. */
static void
feed_error_callback(void *name)
{
	errcontext("feed \"%s\"", (const char *) name);
}

/* Fills in a version's rules, for try_catch(). */
static void
read_version(void *arg)
{
	const VersionReading *reading = arg;
	const Options *given = &reading->reader->given;
	const Feed *feed = feed_store_require(reading->name);
	RuleSet *rules;
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = feed_error_callback,
									.arg = unconstify(char *, reading->name)};

	error_context_stack = &context;
	rules = feed_rules_restore(feed, given);
	reading->version->journal = feed_journal_read(rules, given->slot ? given->slot : feed->name);
	reading->version->rules = rules;
	error_context_stack = context.previous;
}

/*
 * Reads the feed under the catalog snapshot.  Later than at start, a version that
 * this reader cannot use must not stop it, since no set_feed() could get it past.
 */
static FeedVersion *
load_version(FeedReader *reader, const char *name, FeedStamp stamp, bool at_start)
{
	MemoryContext previous = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "filterdecode feed", ALLOCSET_DEFAULT_SIZES));
	FeedVersion *version = palloc(sizeof(FeedVersion));
	VersionReading reading = {reader, name, version};
	ErrorData *error = NULL;

	*version = (FeedVersion){stamp, ++reader->last_serial};
	if (at_start)
		read_version(&reading);
	else
		error = try_catch(read_version, &reading, CATCH_SERVER_ERRORS | CATCH_IN_SUBXACT);
	MemoryContextSwitchTo(previous);

	if (error != NULL)
		ereport(WARNING,
				errcode(error->sqlerrcode),
				errmsg("feed \"%s\" is unusable at this point in the stream: %s",
					   name,
					   error->message),
				errdetail("It streams nothing until it is set again."),
				errhint("Correct the feed, and then run filterdecode.resync()."));
	MemoryContextSetParent(GetMemoryChunkContext(version), reader->context);
	return version;
}

/* Finds or loads the version that has a stamp.  No plan of an older one may be used again. */
static const FeedVersion *
use_version(FeedReader *reader, const char *name, FeedStamp stamp, bool at_start)
{
	FeedVersion *version = NULL;
	MemoryContext previous;
	ListCell *cell;

	foreach (cell, reader->versions)
		if (feed_stamps_equal(((FeedVersion *) lfirst(cell))->stamp, stamp))
			version = lfirst(cell);
	if (version == NULL || version != linitial(reader->versions))
		side_effect_check();
	if (version == NULL)
		version = load_version(reader, name, stamp, at_start);
	else if (version != linitial(reader->versions) && version->rules != NULL)
		feed_journal_catch_up(version->journal);

	previous = MemoryContextSwitchTo(reader->context);
	reader->versions = lcons(version, list_delete_ptr(reader->versions, version));
	MemoryContextSwitchTo(previous);
	if (list_length(reader->versions) > MAX_VERSIONS)
	{
		MemoryContextDelete(GetMemoryChunkContext(llast(reader->versions)));
		reader->versions = list_delete_last(reader->versions);
	}
	return version;
}

/* Refuses a reader that has an option which would do more than narrow the feed. */
static void
require_only_narrowing(const Options *given, const char *name)
{
	if (given->feed_only != NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" cannot be combined with feed \"%s\"", given->feed_only, name),
				errdetail("A reader can only narrow a feed's rules."),
				errhint("Leave out the option and its setting, or put it in the feed with "
						"filterdecode.set_feed()."));
}

/* Fills a set with the sources of a version, or if that is NULL with those for having no feed. */
static void
apply_version(RuleSet *set, const FeedVersion *version)
{
	FeedState feed = set->feed;
	FeedReader *reader = feed.reader;
	const RuleSet *sources = version != NULL ? version->rules : NULL;

	feed.governs = version != NULL || reader->had_feed_at_start;
	feed.is_closed = feed.governs && sources == NULL;
	feed.version = version != NULL ? version->serial : 0;
	feed.narrowing = sources != NULL ? reader->own : NULL;
	*set = sources != NULL ? *sources : *reader->own;
	set->feed = feed;
	options_copy_feed_only(reader->options,
						   sources != NULL ? sources->parse_env->options : &reader->given);
}

/* The name of the feed that is to be looked for, or NULL.  A slot's own allows no other. */
static const char *
choose_feed(const Options *options)
{
	if (options->feed == NULL)
		return options->slot;
	if (options->slot != NULL && strcmp(options->slot, options->feed) != 0 &&
		feed_stamp_is_valid(feed_store_stamp(options->slot, NULL)))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("slot \"%s\" cannot be read with feed \"%s\"", options->slot, options->feed),
				errdetail("The slot has a feed of its own."),
				errhint("Leave out option \"feed\" and its setting."));
	return options->feed;
}

/* Makes a set follow the feed to the catalog snapshot; a FeedState's "refresh". */
static void
refresh_feed(RuleSet *set)
{
	FeedReader *reader = set->feed.reader;
	const char *name = choose_feed(&reader->given);
	FeedStamp stamp = feed_store_stamp(name, NULL);
	const FeedVersion *version = NULL;

	if (feed_stamp_is_valid(stamp))
	{
		require_only_narrowing(&reader->given, name);
		version = use_version(reader, name, stamp, false);
	}

	/* It would have to take back rows; see look_ahead.c.  The next connection will not stream. */
	if (set->feed.is_sent_in_progress && version && version->rules && version->rules->excluded)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot apply feed \"%s\" while transactions are streamed in progress",
					   name),
				errdetail("The feed excludes tables, and was set after this connection began."),
				errhint("Connect again."));
	apply_version(set, version);
	if (reader->at_start != NULL)
		MemoryContextDelete(GetMemoryChunkContext(reader->at_start));
	reader->at_start = NULL;
}

/* Keeps for the next reader what the feed hides of a relation; a FeedState's "meet". */
static void
meet_relation(RuleSet *set, RelationName *relation)
{
	if (set->feed.governs && !set->feed.is_closed)
		feed_journal_note(((FeedVersion *) linitial(set->feed.reader->versions))->journal,
						  relation);
}

/*
 * Makes a reader's rules from its options and the present catalogs.  The options
 * take on those that only a feed can have.  Only a slot's rules go on to follow the feed.
 */
RuleSet *
feed_rules_create(Options *options)
{
	const char *name = choose_feed(options);
	FeedStamp stamp = name != NULL ? feed_store_stamp(name, NULL) : (FeedStamp){0};
	FeedReader *reader;
	RuleSet *set;

	if (name == NULL)
		return ruleset_create(options);

	reader = palloc(sizeof(FeedReader));
	*reader = (FeedReader){
		options,
		*options,
		.had_feed_at_start = options->feed != NULL || feed_stamp_is_valid(stamp),
		.start_lsn = RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetXLogInsertRecPtr(),
		.context = CurrentMemoryContext,
	};
	if (feed_stamp_is_valid(stamp))
		require_only_narrowing(options, name);
	if (reader->had_feed_at_start)
	{
		reader->at_start = load_version(reader, name, stamp, true);

		/* The reader's row filter is in the feed's time zone. */
		options_copy_feed_only(options, reader->at_start->rules->parse_env->options);
	}

	/* Rules learn the names that they meet, and a feed must not follow the present's backwards. */
	if (reader->had_feed_at_start && options->slot != NULL)
		feed_memory_add_present(use_version(reader, name, stamp, true)->rules);
	reader->own = ruleset_create(&reader->given);
	reader->own->parse_env->options = options;

	set = palloc0(sizeof(RuleSet));
	set->feed = options->slot ? (FeedState){name, refresh_feed, meet_relation, reader}
							  : (FeedState){name, .reader = reader};
	apply_version(set, reader->at_start);
	return set;
}

/*
 * Stops a stream at a transaction, which ends at "lsn", whose commands between two
 * snapshots drop its feed.  It can never confirm that transaction, so its next
 * connection stops here too, unless the feed has been set again by then.
 */
void
feed_rules_refuse_drop(const RuleSet *rules, const SnapshotData *before, const SnapshotData *after,
					   XLogRecPtr lsn)
{
	const FeedReader *reader = rules->feed.reader;
	const char *name = rules->feed.name;

	if (name == NULL || (reader->had_feed_at_start && lsn < reader->start_lsn))
		return;
	if (feed_stamp_is_valid(feed_store_stamp(name, before)) &&
		!feed_stamp_is_valid(feed_store_stamp(name, after)))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("feed \"%s\" has been dropped", name),
				errdetail("Without it, the changes that follow would have no rules."),
				errhint("Drop the slot, or set the feed again with filterdecode.set_feed()."));
}

/*
 * feed_journal.c
 *		What a feed has come to hide since it was set, kept for the slot's next reader.
 *
 * A feed's memory has only what existed at set_feed().  If a later column is masked
 * by a pattern and then renamed, or a later partition of an excluded table is
 * detached, only the reader that passes that DDL knows.  It cannot write to the
 * catalogs, so it appends to a file in the slot's directory, as stats_file.c does.
 *
 * There is a file for each text of "masks" and of "exclude-tables".  Each entry is
 * an export for that option, and a zero byte.  Entries can only hide, so it does no
 * harm to read the WAL from before them.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "base/side_effect.h"
#include "feeds/feed_journal.h"
#include "masks/mask_match.h"

typedef struct JournalFile
{
	char *directory;
	char *path;
	List *entries;
	off_t length; /* of those; a crash can leave half of another */
} JournalFile;

struct FeedJournal
{
	RuleSet *rules;
	JournalFile masks;
	JournalFile exclusions;
	MemoryContext context;
};

/* The file for an option's text, of which nothing has been read yet. */
static JournalFile
name_file(const char *slot, const char *option, const char *text)
{
	uint64 hash =
		hash_bytes_extended((const unsigned char *) text, (int) strlen(text), MyDatabaseId);
	JournalFile file = {psprintf("pg_replslot/%s", slot)};

	file.path =
		psprintf("%s/filterdecode.%s.%016llx", file.directory, option, (unsigned long long) hash);
	return file;
}

/* Keeps an entry that is now in the file. */
static void
add_entry(FeedJournal *journal, JournalFile *file, const char *entry)
{
	MemoryContext previous = MemoryContextSwitchTo(journal->context);

	file->entries = lappend(file->entries, pstrdup(entry));
	file->length += (off_t) strlen(entry) + 1;
	MemoryContextSwitchTo(previous);
}

/* Reads the whole entries that a file has gained, and returns them.  It need not exist. */
static List *
read_on(FeedJournal *journal, JournalFile *file)
{
	FILE *stream = AllocateFile(file->path, PG_BINARY_R);
	int known = list_length(file->entries);
	bool is_readable;
	StringInfoData entry;
	int c;

	if (stream == NULL && errno == ENOENT)
		return NIL;
	is_readable = stream != NULL && fseeko(stream, file->length, SEEK_SET) == 0;
	initStringInfo(&entry);
	while (is_readable && (c = getc(stream)) != EOF)
	{
		appendStringInfoChar(&entry, (char) c);
		if (c != '\0')
			continue;
		add_entry(journal, file, entry.data);
		resetStringInfo(&entry);
	}
	if (!is_readable || ferror(stream))
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", file->path));
	FreeFile(stream);
	return list_copy_tail(file->entries, known);
}

/* Adds to the rules what has been noted since, as under another version with the same texts. */
void
feed_journal_catch_up(FeedJournal *journal)
{
	RuleSet *rules = journal->rules;
	ListCell *cell;

	foreach (cell, rules->masks ? read_on(journal, &journal->masks) : NIL)
		name_history_import(rules->masks->hiding_only, lfirst(cell));
	foreach (cell, rules->excluded ? read_on(journal, &journal->exclusions) : NIL)
		table_set_import(rules->excluded, KNOWN_TABLES, lfirst(cell));
}

/* Adds to a feed's rules what a slot's readers have noted.  It lasts as long as they do. */
FeedJournal *
feed_journal_read(RuleSet *rules, const char *slot)
{
	const Options *options = rules->parse_env->options;
	FeedJournal *journal = palloc(sizeof(FeedJournal));

	*journal = (FeedJournal){rules, .context = CurrentMemoryContext};
	if (rules->masks)
		journal->masks = name_file(slot, "masks", options->masks);
	if (rules->excluded)
		journal->exclusions = name_file(slot, "excluded", options->exclude_tables);
	feed_journal_catch_up(journal);
	return journal;
}

/*
 * Appends an entry, unless the file has it.  It is on disk before the reader can confirm
 * the DDL.
 */
static void
append_entry(FeedJournal *journal, JournalFile *file, const char *entry)
{
	ssize_t size = (ssize_t) strlen(entry) + 1;
	ListCell *cell;
	int fd;

	foreach (cell, file->entries)
		if (strcmp(lfirst(cell), entry) == 0)
			return;

	side_effect_check();
	fd = OpenTransientFile(file->path, O_WRONLY | O_CREAT | O_APPEND | PG_BINARY);
	if (fd >= 0)
		errno = ENOSPC; /* for a short write */
	if (fd < 0 || ftruncate(fd, file->length) != 0 || write(fd, entry, size) != size ||
		pg_fsync(fd) != 0)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", file->path));
	CloseTransientFile(fd);
	if (file->length == 0)
		(void) fsync_fname_ext(file->directory, true, false, ERROR);
	add_entry(journal, file, entry);
}

/*
 * Notes a table that the rules have met, if its present names would not hide as much.
 * The caller holds the slot, and the journal has caught up.
 */
void
feed_journal_note(FeedJournal *journal, RelationName *relation)
{
	RuleSet *rules = journal->rules;

	if (!relation->publishable && !relation->unlogged)
		return;
	if (rules->masks &&
		name_history_has_other_names(name_history_record(rules->masks->history, relation->relid)) &&
		mask_match_stuck_columns(rules->masks, relation->relid) != NULL)
		append_entry(journal,
					 &journal->masks,
					 name_history_export_table(rules->masks->history, relation->relid));
	if (rules->excluded && table_set_is_stuck(rules->excluded, rule_lineage(relation)))
		append_entry(journal,
					 &journal->exclusions,
					 table_set_export_table(rules->excluded, relation->relid));
}

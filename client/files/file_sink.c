/*
 * file_sink.c
 *		The target "dir:": a file of JSON Lines for each route.
 *
 * Each file must be enough for its reader.  So it has the begin and the commit of
 * each transaction that touches it, and also gets what concerns all routes.
 */
#include "postgres_fe.h"

#include "files/directory.h"
#include "files/file_sink.h"

#define MAIN_STEM "main"

/* File systems allow 255 bytes, and suffixes follow. */
#define MAX_STEM_LENGTH 200

typedef struct FileSink
{
	Sink base;
	Directory *directory;
	List files; /* of EventFile */
	TextMap *by_name;
	TextMap *by_route; /* as JSON */
	EventFile *main;

	/* The transaction. */
	XLogRecPtr position; /* invalid between two */
	StringInfo begin;
	EventFile *touched; /* a list */
	StringInfo skipped; /* the names of the tables for which all files have had "skipped" */
} FileSink;

/* The file of that name, which need not exist yet. */
static EventFile *
file_named(FileSink *sink, const char *name)
{
	EventFile *file = text_map_get(sink->by_name, name, strlen(name));
	Pool *previous;

	if (file != NULL)
		return file;
	previous = pool_switch(sink->base.pool);
	file = pool_alloc(sizeof(EventFile));
	file->name = pool_strdup(name);
	file->is_new = true;
	list_append(&sink->files, file);
	text_map_put(sink->by_name, name, strlen(name), file);
	pool_switch(previous);
	return file;
}

/*
 * Can the first byte of the rest of a route stay as it is?  A leading dot or hyphen
 * would hide the file or make it an option, and our suffix would make it look like
 * one that was rotated from another route's.
 */
static bool
is_plain(Span rest, bool is_first)
{
	Span suffix = span_of(EVENT_FILE_SUFFIX);
	char c = rest.data[0];

	if (is_first ? span_equal(rest, span_of(MAIN_STEM))
				 : span_equal((Span){rest.data, Min(rest.length, suffix.length)}, suffix))
		return false;
	return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
		   (!is_first && (c == '.' || c == '-'));
}

/* A route's text as a plain name that no other route has, nor the main file. */
static char *
escape_route(Span text)
{
	StringInfo stem = pool_string();

	if (text.data == NULL || text.length == 0)
		return text.data ? "%empty" : "%null";
	for (size_t i = 0; i < text.length; i++)
		if (is_plain((Span){text.data + i, text.length - i}, i == 0))
			appendStringInfoChar(stem, text.data[i]);
		else
			appendStringInfo(stem, "%%%02X", (unsigned char) text.data[i]);
	return stem->data;
}

/* The file of a route. */
static inline EventFile *
file_of_route(FileSink *sink, Span route)
{
	EventFile *file = text_map_get(sink->by_route, route.data, route.length);

	if (unlikely(file == NULL))
	{
		const char *stem =
			sink_shorten_name(&sink->base, escape_route(span_text(route)), MAX_STEM_LENGTH, "~");

		file = file_named(sink, pool_printf("%s" EVENT_FILE_SUFFIX, stem));
		text_map_put(sink->by_route, route.data, route.length, file);
	}
	return file;
}

/* Makes a file part of the transaction.  Returns false if it has that from before a crash. */
static inline bool
enter_transaction(FileSink *sink, EventFile *file)
{
	if (likely(file->is_in_transaction))
		return true;
	if (sink->position <= file->position && !sink->base.is_loading)
		return false;
	file->is_in_transaction = true;
	file->next_in_transaction = sink->touched;
	sink->touched = file;
	directory_append(sink->directory, file, (Span){sink->begin->data, sink->begin->len});
	if (file->is_new)
		foreach (const char, notice, sink->base.state.notices)
			directory_append(sink->directory, file, span_of(notice));
	file->is_new = false;
	return true;
}

/* Adds a line to the transaction in a file. */
static inline void
put_in_file(FileSink *sink, EventFile *file, const Line *line)
{
	if (enter_transaction(sink, file))
		directory_append(sink->directory, file, line->text);
}

/* Commits the transaction in each file that has it. */
static void
put_commit(FileSink *sink, const Line *line)
{
	int64 rotate_size = sink->base.state.rotate_size;

	for (EventFile *file = sink->touched; file != NULL; file = file->next_in_transaction)
	{
		directory_append(sink->directory, file, line->text);
		file->is_in_transaction = false;
		file->position = line->lsn;
		sink->base.base.is_eager |= rotate_size > 0 && file->size >= rotate_size;
	}
	sink->touched = NULL;
	sink->position = InvalidXLogRecPtr;
}

/* A notice without what holds only for this once, such as its "where". */
static const char *
lasting_notice(const Line *line)
{
	const char *first = line->op == OP_STALE ? "reason" : "action";
	const char *second = line->op == OP_STALE ? "cause" : "sqlstate";

	return pool_printf("{\"op\":\"%s\"%.*s,\"%s\":%.*s,\"%s\":%.*s}",
					   line->op == OP_STALE ? "stale" : "skipped",
					   SPAN_ARGS(line->names),
					   first,
					   SPAN_ARGS(span_member(line->rest, first)),
					   second,
					   SPAN_ARGS(span_member(line->rest, second)));
}

/* The place of a table's notice among those that are kept, or -1. */
static int
find_notice(const List *notices, QualifiedName name)
{
	for (int i = 0; i < notices->count; i++)
		if (name_equal(name, name_of_copy(json_parse_copy(notices->items[i]))))
			return i;
	return -1;
}

/* Does an event leave no row missing from its table's copy? */
static bool
cures(const FileSink *sink, const Line *line)
{
	QualifiedName name = line_copy(line);

	if (line->op == OP_TRUNCATE || span_member(line->rest, "dropped").data != NULL)
		return true;

	/* A drop is also the cause when another table has taken the name, with rows of its own. */
	return span_equal(span_member(line->rest, "cause"), span_of("\"drop\"")) &&
		   !db_is_true(sink->base.source->db,
					   "SELECT true FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace"
					   " WHERE (nspname, relname) = ($1, $2)",
					   name.schema,
					   name.name);
}

/* If a "schema" event renames a table that has a notice, gives that the new name. */
static void
rename_notice(FileSink *sink, const Line *line)
{
	const Json *change = json_parse_copy(pool_printf("%.*s", SPAN_ARGS(line->text)));
	const Json *was = json_member(change, "was");
	List *notices = &sink->base.state.notices;
	Event event;
	Line notice;
	Pool *previous;
	int i;

	if (was == NULL || json_member(change, "view") != NULL ||
		(i = find_notice(notices, name_of_copy(was))) < 0)
		return;
	event_skim(&event, notices->items[i], strlen(notices->items[i]));
	line_scan(&notice, &event);
	notice.names = line->names;
	previous = pool_switch(sink->base.pool);
	notices->items[i] = unconstify(char *, lasting_notice(&notice));
	pool_switch(previous);
}

/*
 * A table that is stale may lack the rows of a route that has no file yet.  So its
 * first notice is kept for new files, until the table is truncated or dropped.
 */
static void
update_notices(FileSink *sink, const Line *line)
{
	List *notices = &sink->base.state.notices;
	int i = find_notice(notices, line_copy(line));

	if (cures(sink, line))
	{
		if (i >= 0)
			memmove(&notices->items[i],
					&notices->items[i + 1],
					(notices->count-- - i) * sizeof(void *));
	}
	else if (line->op == OP_SCHEMA)
		rename_notice(sink, line);
	else if (i < 0)
	{
		Pool *previous = pool_switch(sink->base.pool);

		list_append(notices, lasting_notice(line));
		pool_switch(previous);
	}
}

/* Is it a transaction's second "skipped" for a table, or a later one? */
static bool
repeats_skipped(FileSink *sink, const Line *line)
{
	const char *entry;

	if (line->op != OP_SKIPPED)
		return false;
	entry = pool_printf("\n%.*s\n", SPAN_ARGS(line->names));
	if (strstr(sink->skipped->data, entry) != NULL)
		return true;
	appendStringInfoString(sink->skipped, entry);
	return false;
}

/* SinkMethods.put callback. */
static void
put(Sink *self, const Line *line)
{
	FileSink *sink = (FileSink *) self;

	/* After these, a reader may take its copy to be exact again. */
	if (unlikely(line->op == OP_TRUNCATE || line->op == OP_SCHEMA))
		resetStringInfo(sink->skipped);

	if (line->op == OP_BEGIN)
	{
		sink->position = line->lsn;
		resetStringInfo(sink->skipped);
		resetStringInfo(sink->begin);
		appendBinaryStringInfo(sink->begin, line->text.data, (int) line->text.length);
		if (self->is_loading)
		{
			self->state.notices = (List){0};
			(void) enter_transaction(sink, sink->main);
		}
	}
	else if (line->op == OP_COMMIT)
		put_commit(sink, line);
	else if (sink->position == InvalidXLogRecPtr)
		return; /* a message outside a transaction has no position to be deduplicated by */
	else if (line->route.data != NULL)
		put_in_file(sink, file_of_route(sink, line->route), line);
	else if (line_is_row(line) || line->names.data == NULL || repeats_skipped(sink, line))
		put_in_file(sink, sink->main, line);
	else
	{
		foreach (EventFile, file, sink->files)
			put_in_file(sink, file, line);
		update_notices(sink, line);
	}
}

/* SinkMethods.flush callback. */
static void
flush(Sink *self)
{
	directory_flush(((FileSink *) self)->directory);
}

/* SinkMethods.store callback.  A file is rotated only when none of it can come again. */
static void
store(Sink *self, const char *state)
{
	Directory *directory = ((FileSink *) self)->directory;
	EventFile *file = directory_sync(directory);
	int64 rotate_size = self->state.phase == SINK_FOLLOW ? self->state.rotate_size : 0;

	directory_write_state(directory, state);
	for (; rotate_size > 0 && file != NULL; file = file->next_unsynced)
		if (file->size >= rotate_size && file->position <= self->state.position)
			directory_rotate(directory, file);
}

/* SinkMethods.recover callback. */
static bool
recover(Sink *self)
{
	FileSink *sink = (FileSink *) self;
	bool has_events = false;

	foreach (const char, name, recover_names(sink->directory))
	{
		EventFile *file = file_named(sink, name);

		recover_file(sink->directory, file, self->state.position);
		has_events |= file->size > 0;
	}
	return has_events;
}

/* SinkMethods.read_state callback. */
static const char *
read_state(Sink *self)
{
	Directory *directory = ((FileSink *) self)->directory;
	const char *state = directory_read_state(directory);

	if (state == NULL && directory->fd >= 0 && directory_names(directory).count > 0)
		fail(.message =
				 pool_printf("directory \"%s\" has \"*" EVENT_FILE_SUFFIX "\" files, but no copy",
							 directory->path),
			 .hint = "Choose an empty directory.");
	return state;
}

/* SinkMethods.try_lock callback. */
static bool
try_lock(Sink *self)
{
	return directory_try_lock(((FileSink *) self)->directory);
}

/* Sets up a sink for a directory, until the current pool ends.  It changes nothing yet. */
Sink *
file_sink_create(Source *source, const char *path)
{
	static const SinkMethods methods = {try_lock, read_state, recover, put, flush, store};
	FileSink *sink = pool_alloc(sizeof(FileSink));

	sink_init(&sink->base, &methods, source);
	sink->directory = directory_create(path);
	sink->base.address = sink->directory->path;
	sink->by_name = text_map_create();
	sink->by_route = text_map_create();
	sink->main = file_named(sink, MAIN_STEM EVENT_FILE_SUFFIX);
	sink->begin = pool_string();
	sink->skipped = pool_string();
	return &sink->base;
}

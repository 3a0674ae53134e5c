/*
 * wal2json.c
 *		The wal2json format: its filters, and where its messages end.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "base/try_catch.h"
#include "format/formats.h"
#include "format/wal2json/wal2json.h"
#include "format/wal2json/wal2json_lists.h"

#define UTF8_REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

/* Enough to close a transaction, so that its commit is never what overflows. */
#define CLOSING_ROOM 16

typedef struct WriteMessageArgs
{
	const Wal2json *self;
	const Message *message;
} WriteMessageArgs;

/* Returns the writers of the version of the format that the options ask for. */
static const Wal2jsonVersion *
chosen_version(const Options *options)
{
	const Wal2jsonOptions *own = options->format_options;

	return own->version == 1 ? &wal2json_version_1 : &wal2json_version_2;
}

/* Format.supported_actions callback: version 1 has no event for TRUNCATE. */
static int
wal2json_supported_actions(const Options *options)
{
	if (chosen_version(options)->truncate == NULL)
		return ALL_ACTIONS & ~ACTION_BIT(ACTION_TRUNCATE);
	return ALL_ACTIONS;
}

/* Format.start callback. */
static Formatter *
wal2json_start(const Options *options, Writer *writer)
{
	Wal2json *self = palloc0(sizeof(Wal2json));

	self->base.options = options;
	self->base.writer = writer;
	self->base.sends_empty_transactions = true;
	self->options = *(const Wal2jsonOptions *) options->format_options;
	self->version = chosen_version(options);
	self->out = &writer->buffer;
	self->transcoder = transcode_create();
	initStringInfo(&self->txn_members);
	return &self->base;
}

/* Format.wants_table callback: applies add-tables and filter-tables. */
static bool
wal2json_wants_table(Formatter *formatter, const char *schema, const char *table)
{
	const Wal2jsonOptions *options = &((Wal2json *) formatter)->options;

	return wal2json_has_table(options->add_tables, schema, table) &&
		   !wal2json_has_table(options->filter_tables, schema, table);
}

/* Format.wants_origin callback: applies filter-origins. */
static bool
wal2json_wants_origin(Formatter *formatter, RepOriginId origin)
{
	return !list_member_int(((Wal2json *) formatter)->options.filter_origins, origin);
}

/* Applies add-msg-prefixes and filter-msg-prefixes. */
static bool
wants_prefix(const Wal2jsonOptions *options, const char *prefix)
{
	return (options->add_prefixes == NIL || wal2json_has_word(options->add_prefixes, prefix)) &&
		   !wal2json_has_word(options->filter_prefixes, prefix);
}

/* Format.prepare callback. */
static void
wal2json_prepare(Formatter *formatter, Shape *shape)
{
	const Wal2json *self = (Wal2json *) formatter;

	shape->encoding = self->version->prepare(self, shape);
}

/* Is each transaction sent as one message? */
static inline bool
sends_whole_transactions(const Wal2json *self)
{
	return self->options.version == 1 && !self->options.write_in_chunks;
}

/* Makes what was written since offset "start" valid UTF-8, and keeps room for the commit. */
static inline void
finish_text(const Wal2json *self, int start, Untranslatable mode)
{
	if (self->transcoder != NULL)
		(void) transcode_json(self->transcoder, self->out, start, mode);
	(void) writer_reserve(self->out, CLOSING_ROOM);
}

/* Counts a finished change, and sends it unless the transaction is one message. */
static inline void
end_change(Wal2json *self)
{
	self->changes_sent++;
	if (!sends_whole_transactions(self))
		writer_end_message(self->base.writer);
}

/* Format.begin callback. */
static void
wal2json_begin(Formatter *formatter, ReorderBufferTXN *txn)
{
	Wal2json *self = (Wal2json *) formatter;
	int start = self->out->len;

	self->changes_sent = 0;
	self->version->begin(self, txn);
	if (self->out->len > start && !sends_whole_transactions(self))
		writer_end_message(formatter->writer);
}

/* Format.commit callback. */
static void
wal2json_commit(Formatter *formatter, ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	Wal2json *self = (Wal2json *) formatter;
	int start = self->out->len;

	self->version->commit(self, txn, commit_lsn);
	if (self->out->len > start)
		writer_end_message(formatter->writer);
}

/* Format.before_row callback. */
static void
wal2json_before_row(Formatter *formatter, const Event *event)
{
	/* Each row carries its own description. */
}

/* Format.write_row callback. */
static void
wal2json_write_row(Formatter *formatter, const Event *event)
{
	const Wal2json *self = (Wal2json *) formatter;
	int start = self->out->len;

	self->version->row(self, event);
	finish_text(self, start, UNTRANSLATABLE_RAISES);
}

/* Format.after_row callback. */
static void
wal2json_after_row(Formatter *formatter, const Event *event)
{
	end_change((Wal2json *) formatter);
}

/*
 * Format.row_failed callback: raises an error if a change failed only because
 * its transaction has outgrown one message.  Skipping such changes would lose
 * good ones.
 */
static void
check_transaction_size(Formatter *formatter, int sqlstate)
{
	const Wal2json *self = (Wal2json *) formatter;

	if (sqlstate == ERRCODE_PROGRAM_LIMIT_EXCEEDED && sends_whole_transactions(self) &&
		self->changes_sent > 0)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("transaction is too large for one message of wal2json's format 1"),
				errdetail("A message cannot be larger than 1 GB."),
				errhint("Turn on option \"write-in-chunks\", or set \"format-version\" to 2."));
}

/* Format.truncate callback: sends an object for each table. */
static void
wal2json_truncate(Formatter *formatter, const Truncation *truncation)
{
	Wal2json *self = (Wal2json *) formatter;
	ListCell *cell;

	Assert(self->version->truncate != NULL);
	foreach (cell, truncation->shapes)
	{
		int start = self->out->len;

		self->version->truncate(self, lfirst(cell));
		finish_text(self, start, UNTRANSLATABLE_IS_REPLACED);
		end_change(self);
	}
}

/*
 * Replaces each invalid byte of a message by U+FFFD.  It goes by character,
 * since the verifier of whole strings may read to the end for each bad byte.
 */
static void
replace_invalid_utf8(Message *message)
{
	const char *next = message->content;
	const char *end = next + message->size;
	StringInfoData text;

	initStringInfo(&text);
	while (next < end)
	{
		int length = pg_encoding_verifymbchar(PG_UTF8, next, (int) (end - next));

		CHECK_FOR_INTERRUPTS();
		if (length > 0)
			writer_append(&text, next, length);
		else
			writer_append_literal(&text, UTF8_REPLACEMENT_CHARACTER);
		next += Max(length, 1);
	}
	message->content = text.data;
	message->size = text.len;
}

/*
 * Writes a logical message, under try_catch().  Its content may be any bytes;
 * as in wal2json, a zero byte ends it.
 */
static void
write_message(void *arg)
{
	const WriteMessageArgs *args = arg;
	const Wal2json *self = args->self;
	Message text = *args->message;
	int start = self->out->len;

	text.size = strnlen(text.content, text.size);
	if (self->transcoder == NULL && !pg_verifymbstr(text.content, (int) text.size, true))
		replace_invalid_utf8(&text);
	self->version->message(self, &text);
	finish_text(self, start, UNTRANSLATABLE_IS_REPLACED);
}

/* Format.message callback. */
static void
wal2json_message(Formatter *formatter, const Message *message)
{
	Wal2json *self = (Wal2json *) formatter;
	WriteMessageArgs args = {self, message};
	ErrorData *error;

	if (!wants_prefix(&self->options, message->prefix))
		return;

	error = try_catch(write_message, &args, 0);
	if (error != NULL && message->transactional)
		check_transaction_size(formatter, error->sqlerrcode);
	if (error != NULL)
		ReThrowError(error);

	if (message->transactional)
		end_change(self);
	else
		writer_end_message(formatter->writer);
}

const Format wal2json_format = {
	.name = "wal2json",
	.features = FORMAT_TRUNCATES_PARENTS | FORMAT_LINES | FORMAT_TOLERATES_NO_IDENTITY,
	.option_specs = wal2json_option_specs,
	.options_size = sizeof(Wal2jsonOptions),
	.implied_by = "format-version",
	.supported_actions = wal2json_supported_actions,
	.start = wal2json_start,
	.wants_table = wal2json_wants_table,
	.wants_origin = wal2json_wants_origin,
	.prepare = wal2json_prepare,
	.begin = wal2json_begin,
	.commit = wal2json_commit,
	.before_row = wal2json_before_row,
	.write_row = wal2json_write_row,
	.after_row = wal2json_after_row,
	.row_failed = check_transaction_size,
	.truncate = wal2json_truncate,
	.message = wal2json_message,
};

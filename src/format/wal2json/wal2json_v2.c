/*
 * wal2json_v2.c
 *		wal2json's format 2: an object for each change.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "format/encode/json_string.h"
#include "format/encode/scalar.h"
#include "format/wal2json/wal2json.h"
#include "format/wal2json/wal2json_columns.h"

typedef struct PreparedColumn
{
	Fragment opening; /* ,{"name":...,"value": */
	Fragment closing; /* in a new row */
	JsonType value;
} PreparedColumn;

/* A shape's constant text, escaped ahead of time. */
typedef struct PreparedShape
{
	Fragment table;
	Fragment closing; /* with the primary key */
	PreparedColumn columns[FLEXIBLE_ARRAY_MEMBER];
} PreparedShape;

/* Writes the members that name a table. */
static void
write_table(StringInfo out, const Wal2jsonOptions *options, const Shape *shape)
{
	if (options->include_schemas)
	{
		writer_append_literal(out, ",\"schema\":");
		json_write_cstring(out, shape->schema);
	}
	writer_append_literal(out, ",\"table\":");
	json_write_cstring(out, shape->table);
}

/* Writes a column's property after its label, if it was asked for. */
static void
write_property(StringInfo out, const char *label, const Fragment *property)
{
	if (property->length == 0)
		return;
	writer_append(out, label, strlen(label));
	writer_append_fragment(out, property);
}

/* Opens a column's object, with its name and type. */
static void
open_column(StringInfo out, const Wal2jsonColumn *column)
{
	write_property(out, ",{\"name\":", &column->properties[PROPERTY_NAME]);
	write_property(out, ",\"type\":", &column->properties[PROPERTY_TYPE]);
	write_property(out, ",\"typeoid\":", &column->properties[PROPERTY_TYPE_OID]);
}

/* Writes the "pk" member. */
static void
write_primary_key(StringInfo out, const Wal2jsonColumn *columns, int count)
{
	int start;

	writer_append_literal(out, ",\"pk\":");
	start = out->len;
	for (int i = 0; i < count; i++)
	{
		if (!columns[i].in_primary_key)
			continue;
		open_column(out, &columns[i]);
		writer_append_char(out, '}');
	}
	writer_enclose_list(out, start, '[', ']');
}

/* Prepares the text before and after a column's value. */
static PreparedColumn
prepare_column(StringInfo scratch, const Wal2jsonColumn *column)
{
	PreparedColumn text = {.value = column->value};

	open_column(scratch, column);
	writer_append_literal(scratch, ",\"value\":");
	text.opening = writer_take_fragment(scratch);

	write_property(scratch, ",\"optional\":", &column->properties[PROPERTY_OPTIONAL]);
	write_property(scratch, ",\"position\":", &column->properties[PROPERTY_POSITION]);
	write_property(scratch, ",\"default\":", &column->properties[PROPERTY_DEFAULT]);
	writer_append_char(scratch, '}');
	text.closing = writer_take_fragment(scratch);
	return text;
}

/* Wal2jsonVersion.prepare callback. */
static void *
v2_prepare(const Wal2json *self, Shape *shape)
{
	Wal2jsonColumn *columns = wal2json_describe_columns(&self->options, shape);
	PreparedShape *text =
		palloc(offsetof(PreparedShape, columns) + shape->ncolumns * sizeof(PreparedColumn));
	StringInfoData scratch;

	initStringInfo(&scratch);
	write_table(&scratch, &self->options, shape);
	text->table = writer_take_fragment(&scratch);

	for (int i = 0; i < shape->ncolumns; i++)
		text->columns[i] = prepare_column(&scratch, &columns[i]);

	if (self->options.include_pk)
		write_primary_key(&scratch, columns, shape->ncolumns);
	writer_append_char(&scratch, '}');
	text->closing = writer_take_fragment(&scratch);

	pfree(scratch.data);
	pfree(columns);
	return text;
}

/* Writes an LSN after its label, under include-lsn. */
static inline void
write_lsn(const Wal2json *self, const char *label, XLogRecPtr lsn)
{
	if (!self->options.include_lsn)
		return;
	writer_append(self->out, label, strlen(label));
	writer_append_char(self->out, '"');
	writer_commit(self->out, scalar_lsn(writer_reserve(self->out, SCALAR_ROOM), lsn));
	writer_append_char(self->out, '"');
}

/* Opens an object, with the members that all in a transaction have. */
static inline void
open_object(const Wal2json *self, char action, XLogRecPtr lsn)
{
	StringInfo out = self->out;

	writer_append_literal(out, "{\"action\":\"");
	writer_append_char(out, action);
	writer_append_char(out, '"');
	if (self->txn_members.len > 0)
		writer_append(out, self->txn_members.data, self->txn_members.len);
	write_lsn(self, ",\"lsn\":", lsn);
}

/* Writes the "B" or "C" object, under include-transaction. */
static void
write_boundary(const Wal2json *self, char action, XLogRecPtr lsn, XLogRecPtr next_lsn)
{
	if (!self->options.include_transaction)
		return;
	open_object(self, action, lsn);
	write_lsn(self, ",\"nextlsn\":", next_lsn);
	writer_append_char(self->out, '}');
}

/* Wal2jsonVersion.begin callback.  It also prints the members that each change repeats. */
static void
v2_begin(Wal2json *self, const ReorderBufferTXN *txn)
{
	StringInfo txn_members = &self->txn_members;

	resetStringInfo(txn_members);
	if (self->options.include_xids)
		appendStringInfo(txn_members, ",\"xid\":%u", txn->xid);
	if (self->options.include_timestamp)
		appendStringInfo(txn_members,
						 ",\"timestamp\":\"%s\"",
						 timestamptz_to_str(txn->xact_time.commit_time));
	if (self->options.include_origin)
		appendStringInfo(txn_members, ",\"origin\":%u", txn->origin_id);
	write_boundary(self, 'B', txn->final_lsn, txn->end_lsn);
}

/* Wal2jsonVersion.commit callback. */
static void
v2_commit(Wal2json *self, const ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	write_boundary(self, 'C', commit_lsn, txn->end_lsn);
}

/* Writes the "columns" member. */
static inline void
write_new_row(StringInfo out, const Event *event)
{
	const PreparedColumn *columns = ((const PreparedShape *) event->shape->encoding)->columns;
	int count = event->shape->ncolumns;
	int start;

	writer_append_literal(out, ",\"columns\":");
	start = out->len;
	for (int i = 0; i < count; i++)
	{
		if (unlikely(!wal2json_sends_cell(event->kind, &event->new_row[i])))
			continue;
		writer_append_fragment(out, &columns[i].opening);
		wal2json_write_cell(out, &columns[i].value, &event->new_row[i]);
		writer_append_fragment(out, &columns[i].closing);
	}
	writer_enclose_list(out, start, '[', ']');
}

/* Writes the "identity" member: the row's replica identity columns. */
static inline void
write_identity(StringInfo out, const Shape *shape, const Cell *row)
{
	const PreparedColumn *columns = ((const PreparedShape *) shape->encoding)->columns;
	int start;

	writer_append_literal(out, ",\"identity\":");
	start = out->len;
	for (int i = 0; i < shape->ncolumns; i++)
	{
		if (!shape->columns[i].in_identity || row[i].state == CELL_UNKNOWN)
			continue;
		writer_append_fragment(out, &columns[i].opening);
		wal2json_write_cell(out, &columns[i].value, &row[i]);
		writer_append_char(out, '}');
	}
	writer_enclose_list(out, start, '[', ']');
}

/* Wal2jsonVersion.row callback. */
static void
v2_row(const Wal2json *self, const Event *event)
{
	static const char actions[NUM_EVENT_KINDS] = {
		[EVENT_INSERT] = 'I',
		[EVENT_UPDATE] = 'U',
		[EVENT_DELETE] = 'D',
	};
	const PreparedShape *text = event->shape->encoding;

	open_object(self, actions[event->kind], *self->base.change_lsn);
	writer_append_fragment(self->out, &text->table);
	if (event->kind != EVENT_DELETE)
		write_new_row(self->out, event);
	if (event->kind != EVENT_INSERT)
		write_identity(self->out, event->shape, event->old_row ? event->old_row : event->new_row);
	writer_append_fragment(self->out, &text->closing);
}

/* Wal2jsonVersion.truncate callback. */
static void
v2_truncate(const Wal2json *self, const Shape *shape)
{
	open_object(self, 'T', *self->base.change_lsn);
	write_table(self->out, &self->options, shape);
	writer_append_char(self->out, '}');
}

/* Opens the object of a non-transactional message, which has null for a transaction's members. */
static void
open_standalone_message(const Wal2json *self, XLogRecPtr lsn)
{
	writer_append_literal(self->out, "{\"action\":\"M\"");
	if (self->options.include_xids)
		writer_append_literal(self->out, ",\"xid\":null");
	if (self->options.include_timestamp)
		writer_append_literal(self->out, ",\"timestamp\":null");
	if (self->options.include_origin)
		writer_append_literal(self->out, ",\"origin\":null");
	write_lsn(self, ",\"lsn\":", lsn);
}

/* Wal2jsonVersion.message callback. */
static void
v2_message(const Wal2json *self, const Message *message)
{
	StringInfo out = self->out;

	if (message->transactional)
	{
		open_object(self, 'M', message->lsn);
		writer_append_literal(out, ",\"transactional\":true");
	}
	else
	{
		open_standalone_message(self, message->lsn);
		writer_append_literal(out, ",\"transactional\":false");
	}
	writer_append_literal(out, ",\"prefix\":");
	json_write_cstring(out, message->prefix);
	writer_append_literal(out, ",\"content\":");
	json_write_string(out, message->content, message->size);
	writer_append_char(out, '}');
}

const Wal2jsonVersion wal2json_version_2 = {
	.prepare = v2_prepare,
	.begin = v2_begin,
	.commit = v2_commit,
	.row = v2_row,
	.message = v2_message,
	.truncate = v2_truncate,
};

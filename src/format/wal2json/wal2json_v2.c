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

typedef struct ColumnText
{
	Fragment opening; /* ,{"name":...,"value": */
	Fragment closing; /* in a new row */
	JsonType value;
} ColumnText;

/* A shape's constant text, escaped ahead of time. */
typedef struct ShapeText
{
	Fragment table;
	Fragment closing; /* with the primary key */
	ColumnText columns[FLEXIBLE_ARRAY_MEMBER];
} ShapeText;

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

static void
write_fact(StringInfo out, const char *label, const Fragment *fact)
{
	if (fact->length == 0)
		return;
	writer_append(out, label, strlen(label));
	writer_append_fragment(out, fact);
}

static void
open_column(StringInfo out, const Wal2jsonColumn *column)
{
	write_fact(out, ",{\"name\":", &column->facts[FACT_NAME]);
	write_fact(out, ",\"type\":", &column->facts[FACT_TYPE]);
	write_fact(out, ",\"typeoid\":", &column->facts[FACT_TYPE_OID]);
}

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

static ColumnText
prepare_column(StringInfo scratch, const Wal2jsonColumn *column)
{
	ColumnText text = {.value = column->value};

	open_column(scratch, column);
	writer_append_literal(scratch, ",\"value\":");
	text.opening = writer_take_fragment(scratch);

	write_fact(scratch, ",\"optional\":", &column->facts[FACT_OPTIONAL]);
	write_fact(scratch, ",\"position\":", &column->facts[FACT_POSITION]);
	write_fact(scratch, ",\"default\":", &column->facts[FACT_DEFAULT]);
	writer_append_char(scratch, '}');
	text.closing = writer_take_fragment(scratch);
	return text;
}

static void *
v2_prepare(const Wal2json *self, Shape *shape)
{
	Wal2jsonColumn *columns = wal2json_describe_columns(&self->options, shape);
	ShapeText *text = palloc(offsetof(ShapeText, columns) + shape->ncolumns * sizeof(ColumnText));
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

static inline void
open_object(const Wal2json *self, char action, XLogRecPtr lsn)
{
	StringInfo out = self->out;

	writer_append_literal(out, "{\"action\":\"");
	writer_append_char(out, action);
	writer_append_char(out, '"');
	if (self->stamp.len > 0)
		writer_append(out, self->stamp.data, self->stamp.len);
	write_lsn(self, ",\"lsn\":", lsn);
}

static void
write_boundary(const Wal2json *self, char action, XLogRecPtr lsn, XLogRecPtr next_lsn)
{
	if (!self->options.include_transaction)
		return;
	open_object(self, action, lsn);
	write_lsn(self, ",\"nextlsn\":", next_lsn);
	writer_append_char(self->out, '}');
}

static void
v2_begin(Wal2json *self, const ReorderBufferTXN *txn)
{
	StringInfo stamp = &self->stamp;

	resetStringInfo(stamp);
	if (self->options.include_xids)
		appendStringInfo(stamp, ",\"xid\":%u", txn->xid);
	if (self->options.include_timestamp)
		appendStringInfo(stamp,
						 ",\"timestamp\":\"%s\"",
						 timestamptz_to_str(txn->xact_time.commit_time));
	if (self->options.include_origin)
		appendStringInfo(stamp, ",\"origin\":%u", txn->origin_id);
	write_boundary(self, 'B', txn->final_lsn, txn->end_lsn);
}

static void
v2_commit(Wal2json *self, const ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	write_boundary(self, 'C', commit_lsn, txn->end_lsn);
}

static inline void
write_new_row(StringInfo out, const Event *event)
{
	const ColumnText *columns = ((const ShapeText *) event->shape->encoding)->columns;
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

static inline void
write_identity(StringInfo out, const Shape *shape, const Cell *row)
{
	const ColumnText *columns = ((const ShapeText *) shape->encoding)->columns;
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

static void
v2_row(const Wal2json *self, const Event *event)
{
	static const char actions[NUM_EVENT_KINDS] = {
		[EVENT_INSERT] = 'I',
		[EVENT_UPDATE] = 'U',
		[EVENT_DELETE] = 'D',
	};
	const ShapeText *text = event->shape->encoding;

	open_object(self, actions[event->kind], *self->base.change_lsn);
	writer_append_fragment(self->out, &text->table);
	if (event->kind != EVENT_DELETE)
		write_new_row(self->out, event);
	if (event->kind != EVENT_INSERT)
		write_identity(self->out, event->shape, event->old_row ? event->old_row : event->new_row);
	writer_append_fragment(self->out, &text->closing);
}

static void
v2_truncate(const Wal2json *self, const Shape *shape)
{
	open_object(self, 'T', *self->base.change_lsn);
	write_table(self->out, &self->options, shape);
	writer_append_char(self->out, '}');
}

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

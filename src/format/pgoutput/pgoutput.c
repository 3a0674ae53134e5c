/*
 * pgoutput.c
 *		The pgoutput format: PostgreSQL's logical replication protocol.
 *
 * The server writes the messages that are about transactions.  Its writers for
 * rows need a real table, so they cannot send a computed column.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "libpq/pqformat.h"
#include "replication/logicalproto.h"
#include "replication/origin.h"

#include "base/compat.h"
#include "format/formats.h"
#include "format/pgoutput/pgoutput_options.h"
#include "format/pgoutput/pgoutput_relation.h"
#include "format/pgoutput/pgoutput_value.h"

#define TUPLE_NEW 'N'
#define TUPLE_OLD_KEY 'K'
#define TUPLE_OLD_ROW 'O'

typedef struct PgoutputFormatter
{
	Formatter base;
	const PgoutputOptions *protocol;
	SentRelations *sent;
	TransactionId block_xid; /* the transaction whose block is open, if any */
} PgoutputFormatter;

typedef struct PgoutputShape
{
	RelationMessages *description;
	char old_label;
	WireType columns[FLEXIBLE_ARRAY_MEMBER];
} PgoutputShape;

/* Format.start callback. */
static Formatter *
pgoutput_start(const Options *options, Writer *writer)
{
	PgoutputFormatter *self = palloc0(sizeof(PgoutputFormatter));

	self->protocol = options->format_options;
	pgoutput_options_check(self->protocol);
	self->sent = pgoutput_relation_start();
	self->base.options = options;
	self->base.writer = writer;
	self->base.asks_for_streaming = self->protocol->streaming != STREAMING_OFF;
	self->base.applied_before_commit = self->protocol->streaming == STREAMING_PARALLEL;
	self->base.asks_for_two_phase = self->protocol->two_phase;
	return &self->base;
}

/* Format.prepare callback: builds a shape's Relation message and picks its value writers. */
static void
pgoutput_prepare(Formatter *base, Shape *shape)
{
	PgoutputFormatter *self = (PgoutputFormatter *) base;
	PgoutputShape *encoding =
		palloc(offsetof(PgoutputShape, columns) + shape->ncolumns * sizeof(WireType));
	RelationKey key = pgoutput_key_choose(shape, base->options);

	encoding->description = pgoutput_relation_prepare(self->sent, shape, &key);
	encoding->old_label = key.identity == REPLICA_IDENTITY_FULL ? TUPLE_OLD_ROW : TUPLE_OLD_KEY;
	for (int i = 0; i < shape->ncolumns; i++)
	{
		pgoutput_value_prepare(&encoding->columns[i],
							   shape->columns[i].type,
							   self->protocol->binary);
		shape->encoding_calls_server |= encoding->columns[i].calls_server;
	}
	shape->encoding = encoding;
}

/* Ends a message that opens a transaction, and adds the Origin if it has one. */
static void
end_begin_message(Writer *writer, RepOriginId origin, XLogRecPtr origin_lsn)
{
	char *name;

	if (origin != InvalidRepOriginId && replorigin_by_oid(origin, true, &name))
	{
		writer_end_preamble(writer);
		logicalrep_write_origin(&writer->buffer, name, origin_lsn);
	}
	writer_end_message(writer);
}

/* Format.begin callback. */
static void
pgoutput_begin(Formatter *base, ReorderBufferTXN *txn)
{
	logicalrep_write_begin(&base->writer->buffer, txn);
	end_begin_message(base->writer, txn->origin_id, txn->origin_lsn);
}

/* Format.commit callback. */
static void
pgoutput_commit(Formatter *base, ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	logicalrep_write_commit(&base->writer->buffer, txn, commit_lsn);
	writer_end_message(base->writer);
}

/* Format.txn_step callback: sends the messages of streaming and two-phase commit. */
static void
pgoutput_txn_step(Formatter *base, const TxnStep *txn_step)
{
	PgoutputFormatter *self = (PgoutputFormatter *) base;
	StringInfo out = &base->writer->buffer;
	ReorderBufferTXN *txn = txn_step->txn;
	TransactionId top = txn->toptxn ? txn->toptxn->xid : txn->xid;

	/* Decoding survives a concurrent abort, which may have cut a row short. */
	writer_rewind(base->writer, 0);

	switch (txn_step->kind)
	{
		case TXN_BEGIN_PREPARE:
			logicalrep_write_begin_prepare(out, txn);
			end_begin_message(base->writer, txn->origin_id, txn->origin_lsn);
			return;
		case TXN_BLOCK_START:
			self->block_xid = top;
			logicalrep_write_stream_start(out, top, !rbtxn_is_streamed(txn));
			end_begin_message(base->writer,
							  rbtxn_is_streamed(txn) ? InvalidRepOriginId : txn->origin_id,
							  InvalidXLogRecPtr);
			return;
		case TXN_BLOCK_STOP:
			self->block_xid = InvalidTransactionId;
			logicalrep_write_stream_stop(out);
			break;
		case TXN_PREPARE:
			logicalrep_write_prepare(out, txn, txn_step->lsn);
			break;
		case TXN_COMMIT_PREPARED:
			logicalrep_write_commit_prepared(out, txn, txn_step->lsn);
			break;
		case TXN_ROLLBACK_PREPARED:
			logicalrep_write_rollback_prepared(out, txn, txn_step->lsn, txn_step->prepare_time);
			break;
		case TXN_STREAM_COMMIT:
			logicalrep_write_stream_commit(out, txn, txn_step->lsn);
			pgoutput_relation_end_streamed(self->sent, top, STREAMED_APPLIED);
			break;
		case TXN_STREAM_PREPARE:
			logicalrep_write_stream_prepare(out, txn, txn_step->lsn);
			pgoutput_relation_end_streamed(self->sent,
										   top,
										   compat_pgoutput_counts_on_prepared()
											   ? STREAMED_APPLIED
											   : STREAMED_MAYBE_APPLIED);
			break;
		case TXN_STREAM_ABORT:
			compat_write_stream_abort(out,
									  top,
									  txn,
									  txn_step->lsn,
									  self->protocol->streaming == STREAMING_PARALLEL);
			pgoutput_relation_end_streamed(self->sent,
										   top,
										   txn->toptxn ? STREAMED_PARTLY_ABORTED
													   : STREAMED_ABORTED);
			break;
	}
	writer_end_message(base->writer);
}

/*
 * Returns the xid that a change's message carries.  Only one in a streamed
 * block has any: that of its subtransaction, which may yet abort.
 */
static inline TransactionId
change_xid(const PgoutputFormatter *self)
{
	return TransactionIdIsValid(self->block_xid) ? self->base.subtransaction : InvalidTransactionId;
}

/* Sends a shape's Type and Relation messages, unless the client has them. */
static void
send_description(PgoutputFormatter *self, const Shape *shape, Oid leaf)
{
	const PgoutputShape *encoding = shape->encoding;

	pgoutput_relation_send(self->sent,
						   self->base.writer,
						   encoding->description,
						   leaf,
						   (BlockXids){self->block_xid, change_xid(self)});
}

/* Format.before_row callback. */
static void
pgoutput_before_row(Formatter *base, const Event *event)
{
	send_description((PgoutputFormatter *) base, event->shape, event->leaf);
}

/* Stores an integer in network byte order. */
static inline void
put_int32(char *place, uint32 value)
{
	value = pg_hton32(value);
	memcpy(place, &value, sizeof(value));
}

/* Appends an integer in network byte order. */
static inline void
append_int32(StringInfo out, uint32 value)
{
	put_int32(writer_reserve(out, sizeof(value)), value);
	out->len += sizeof(value);
}

/* Writes a column of TupleData that has a value: its kind, its length and its data. */
static inline void
write_value(StringInfo out, WireType *type, Datum value)
{
	int start;

	writer_append_char(out, type->representation);
	append_int32(out, 0);
	start = out->len;
	type->write(out, value, type);
	put_int32(out->data + start - sizeof(uint32), out->len - start);
}

/*
 * Writes a row as TupleData, after its label.  Only the new row of an update
 * can mark a column as unchanged; elsewhere an unknown one is sent as NULL.
 */
static void
write_tuple(StringInfo out, char label, const Event *event, const Cell *row)
{
	PgoutputShape *encoding = event->shape->encoding;
	int count = event->shape->ncolumns;
	bool may_omit = label == TUPLE_NEW && event->kind == EVENT_UPDATE;
	char header[] = {label, (char) (count >> 8), (char) count};

	writer_append(out, header, sizeof(header));
	for (int i = 0; i < count; i++)
	{
		CellState state = row[i].state;

		if (state == CELL_VALUE || (state == CELL_CARRIED && !may_omit))
			write_value(out, &encoding->columns[i], row[i].value);
		else
			writer_append_char(out,
							   state != CELL_NULL && may_omit ? LOGICALREP_COLUMN_UNCHANGED
															  : LOGICALREP_COLUMN_NULL);
	}
}

/* Format.write_row callback: writes an Insert, Update or Delete message. */
static void
pgoutput_write_row(Formatter *base, const Event *event)
{
	static const char types[NUM_EVENT_KINDS] = {
		[EVENT_INSERT] = LOGICAL_REP_MSG_INSERT,
		[EVENT_UPDATE] = LOGICAL_REP_MSG_UPDATE,
		[EVENT_DELETE] = LOGICAL_REP_MSG_DELETE,
	};
	TransactionId xid = change_xid((PgoutputFormatter *) base);
	StringInfo out = &base->writer->buffer;
	const Shape *shape = event->shape;

	Assert(event->kind != EVENT_UPSERT);
	writer_append_char(out, types[event->kind]);
	if (TransactionIdIsValid(xid))
		append_int32(out, xid);
	append_int32(out, shape->relid);
	if (event->old_row != NULL)
		write_tuple(out, ((PgoutputShape *) shape->encoding)->old_label, event, event->old_row);
	if (event->new_row != NULL)
		write_tuple(out, TUPLE_NEW, event, event->new_row);
}

/* Format.after_row callback. */
static void
pgoutput_after_row(Formatter *base, const Event *event)
{
	writer_end_message(base->writer);
}

/* Format.truncate callback: sends one message for all the tables. */
static void
pgoutput_truncate(Formatter *base, const Truncation *truncation)
{
	PgoutputFormatter *self = (PgoutputFormatter *) base;
	int count = list_length(truncation->shapes);
	Oid *relids = palloc(count * sizeof(Oid));

	for (int i = 0; i < count; i++)
	{
		const Shape *shape = list_nth(truncation->shapes, i);

		send_description(self, shape, shape->relid);
		relids[i] = shape->relid;
	}
	logicalrep_write_truncate(&base->writer->buffer,
							  change_xid(self),
							  count,
							  relids,
							  truncation->cascade,
							  truncation->restart_identity);
	writer_end_message(base->writer);
}

/* Format.message callback. */
static void
pgoutput_message(Formatter *base, const Message *message)
{
	logicalrep_write_message(&base->writer->buffer,
							 ((PgoutputFormatter *) base)->block_xid,
							 message->lsn,
							 message->transactional,
							 message->prefix,
							 message->size,
							 message->content);
	writer_end_message(base->writer);
}

const Format pgoutput_format = {
	.name = "pgoutput",
	.features =
		FORMAT_TRUSTS_CACHED_PUBLICATIONS |
		(COMPAT_PGOUTPUT_TOLERATES_MISSING_PUBLICATION ? FORMAT_TOLERATES_MISSING_PUBLICATION : 0) |
		FORMAT_DECLARES_IDENTITY,
	.option_specs = pgoutput_option_specs,
	.options_size = sizeof(PgoutputOptions),
	.implied_by = "proto_version",
	.start = pgoutput_start,
	.prepare = pgoutput_prepare,
	.begin = pgoutput_begin,
	.commit = pgoutput_commit,
	.txn_step = pgoutput_txn_step,
	.before_row = pgoutput_before_row,
	.write_row = pgoutput_write_row,
	.after_row = pgoutput_after_row,
	.truncate = pgoutput_truncate,
	.message = pgoutput_message,
};

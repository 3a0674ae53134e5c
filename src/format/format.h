/*
 * format.h
 *		The callback table behind which each output format stands.
 */
#ifndef FILTERDECODE_FORMAT_H
#define FILTERDECODE_FORMAT_H

#include "replication/reorderbuffer.h"

#include "base/event.h"
#include "base/option_spec.h"
#include "base/options.h"
#include "base/schema_event.h"
#include "format/writer.h"

/* The steps of a transaction that is sent before it commits. */
typedef enum TxnStepKind
{
	TXN_BEGIN_PREPARE,
	TXN_PREPARE,
	TXN_COMMIT_PREPARED,
	TXN_ROLLBACK_PREPARED,
	TXN_BLOCK_START,
	TXN_BLOCK_STOP,
	TXN_STREAM_COMMIT,
	TXN_STREAM_PREPARE,
	TXN_STREAM_ABORT,
} TxnStepKind;

typedef struct TxnStep
{
	TxnStepKind kind;
	ReorderBufferTXN *txn; /* may be a subtransaction in an abort */
	XLogRecPtr lsn;
	TimestampTz prepare_time; /* in a rollback */
} TxnStep;

/*
 * The state of a running format, whose own struct has this as its first member.
 * start() sets the flags, which tell the engine what the client asked for.
 */
typedef struct Formatter
{
	const Options *options;
	Writer *writer;
	bool sends_empty_transactions;
	bool asks_for_streaming;
	bool asks_for_two_phase;
	bool applied_before_commit; /* the consumer takes locks as changes are streamed */
	const XLogRecPtr *change_lsn; /* of the current change; set after start() */
	TransactionId subtransaction; /* that made the current change */
} Formatter;

/* What a format declares about itself, and its callbacks. */
typedef struct Format
{
	const char *name;
	int features; /* FormatFeatures */
	const OptionSpec *option_specs; /* its own options, or NULL */
	size_t options_size; /* of the struct that they go to, Options.format_options */
	const char *implied_by; /* an option that selects this format, or NULL */

	/* Optional: the ACTION_BITs that it has events for under these options; else all. */
	int (*supported_actions)(const Options *options);

	/* Creates the format's state.  Runs in a transaction, before the rules are read. */
	Formatter *(*start)(const Options *options, Writer *writer);

	/* Optional: further narrowing by the format's own options. */
	bool (*wants_table)(Formatter *self, const char *schema, const char *table);
	bool (*wants_origin)(Formatter *self, RepOriginId origin);

	/* Precomputes what a shape's rows need as shape->encoding, in the current memory context. */
	void (*prepare)(Formatter *self, Shape *shape);

	/* Optional: for check(), what its usual readers cannot take of these ACTION_BITs, as texts. */
	List *(*reader_warnings)(const Shape *shape, int actions);

	/* These and the rest write to the Writer, and end their own messages. */
	void (*begin)(Formatter *self, ReorderBufferTXN *txn);
	void (*commit)(Formatter *self, ReorderBufferTXN *txn, XLogRecPtr commit_lsn);

	/* Optional: without it, the format is given only committed transactions. */
	void (*txn_step)(Formatter *self, const TxnStep *txn_step);

	/*
	 * A row takes three steps, because the middle one may fail and be undone:
	 * it must only append to the buffer, and change no state.
	 */
	void (*before_row)(Formatter *self, const Event *event);
	void (*write_row)(Formatter *self, const Event *event);
	void (*after_row)(Formatter *self, const Event *event);

	/* Optional: may raise an error if the row is not to blame for a failure. */
	void (*row_failed)(Formatter *self, int sqlstate);

	void (*truncate)(Formatter *self, const Truncation *truncation);
	void (*message)(Formatter *self, const Message *message);

	/* Optional: without it, notices are WARNINGs. */
	void (*notice)(Formatter *self, const Notice *notice);

	/* With FORMAT_SCHEMAS.  The first returns false if it had to leave out a column's "fill". */
	bool (*schema_change)(Formatter *self, const SchemaChange *change);
	void (*describe_type)(Formatter *self, const TypeDescription *type, const TypeDescription *old);
} Format;

#endif

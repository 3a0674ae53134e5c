/*
 * filterdecode.c
 *		The server's callbacks.  Nothing is decided here.
 */
#include "postgres.h"

#include "fmgr.h"

#include "decoder.h"

PG_MODULE_MAGIC;

/* Not every supported server declares these. */
extern PGDLLEXPORT void _PG_init(void);
extern PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks *callbacks);

/*
 * Creating a slot takes no options and sends nothing, so it has no decoder.
 * There is no shutdown callback, as all state is in the context's memory.
 */
static void
on_startup(LogicalDecodingContext *ctx, OutputPluginOptions *options, bool is_init)
{
	Decoder *decoder = is_init ? NULL : decoder_start(ctx);
	const OutputState *output = decoder ? decoder->output : NULL;

	ctx->output_plugin_private = decoder;
	ctx->streaming = output && output->formatter->asks_for_streaming;
	ctx->twophase = output && output->format->txn_step != NULL;
	if (output != NULL)
		ctx->twophase_opt_given = output->formatter->asks_for_two_phase;
	options->receive_rewrites = true; /* a resync looks like one */
	options->output_type = output && !(output->format->features & FORMAT_LINES)
							   ? OUTPUT_PLUGIN_BINARY_OUTPUT
							   : OUTPUT_PLUGIN_TEXTUAL_OUTPUT;
}

static bool
on_filter_by_origin(LogicalDecodingContext *ctx, RepOriginId origin)
{
	return ctx->output_plugin_private != NULL &&
		   !decoder_wants_origin(ctx->output_plugin_private, origin);
}

static void
on_begin(LogicalDecodingContext *ctx, ReorderBufferTXN *txn)
{
	decoder_begin(ctx->output_plugin_private, txn);
}

static void
on_change(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, Relation relation,
		  ReorderBufferChange *change)
{
	decoder_change(ctx->output_plugin_private, relation, change);
}

static void
on_truncate(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, int nrelations,
			Relation relations[], ReorderBufferChange *change)
{
	decoder_truncate(ctx->output_plugin_private, nrelations, relations, change);
}

static void
on_message(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr lsn, bool transactional,
		   const char *prefix, Size size, const char *content)
{
	Message message = {lsn, transactional, prefix, content, size};

	if (ctx->output_plugin_private != NULL)
		decoder_message(ctx->output_plugin_private, &message);
}

static void
on_commit(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	decoder_commit(ctx->output_plugin_private, commit_lsn);
}

static void
on_begin_prepare(LogicalDecodingContext *ctx, ReorderBufferTXN *txn)
{
	decoder_txn_step(ctx->output_plugin_private, &(TxnStep){TXN_BEGIN_PREPARE, txn});
}

static void
on_prepare(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr lsn)
{
	decoder_txn_step(ctx->output_plugin_private, &(TxnStep){TXN_PREPARE, txn, lsn});
}

static void
on_commit_prepared(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr lsn)
{
	decoder_txn_step(ctx->output_plugin_private, &(TxnStep){TXN_COMMIT_PREPARED, txn, lsn});
}

static void
on_rollback_prepared(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr lsn,
					 TimestampTz prepare_time)
{
	decoder_txn_step(ctx->output_plugin_private,
					 &(TxnStep){TXN_ROLLBACK_PREPARED, txn, lsn, prepare_time});
}

static void
on_stream_start(LogicalDecodingContext *ctx, ReorderBufferTXN *txn)
{
	decoder_txn_step(ctx->output_plugin_private, &(TxnStep){TXN_BLOCK_START, txn});
}

static void
on_stream_stop(LogicalDecodingContext *ctx, ReorderBufferTXN *txn)
{
	decoder_txn_step(ctx->output_plugin_private, &(TxnStep){TXN_BLOCK_STOP, txn});
}

static void
on_stream_commit(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr lsn)
{
	decoder_txn_step(ctx->output_plugin_private, &(TxnStep){TXN_STREAM_COMMIT, txn, lsn});
}

static void
on_stream_prepare(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr lsn)
{
	decoder_txn_step(ctx->output_plugin_private, &(TxnStep){TXN_STREAM_PREPARE, txn, lsn});
}

/*
 * When 18 discards an aborted transaction early, it calls this for subtransactions
 * that it never streamed, even with streaming off or while creating the slot.
 */
static void
on_stream_abort(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr lsn)
{
	if (ctx->streaming && rbtxn_is_streamed(txn->toptxn ? txn->toptxn : txn))
		decoder_txn_step(ctx->output_plugin_private, &(TxnStep){TXN_STREAM_ABORT, txn, lsn});
}

void
_PG_init(void)
{
	options_define_settings();
}

void
_PG_output_plugin_init(OutputPluginCallbacks *callbacks)
{
	callbacks->startup_cb = on_startup;
	callbacks->filter_by_origin_cb = on_filter_by_origin;
	callbacks->begin_cb = on_begin;
	callbacks->change_cb = on_change;
	callbacks->truncate_cb = on_truncate;
	callbacks->message_cb = on_message;
	callbacks->commit_cb = on_commit;

	callbacks->begin_prepare_cb = on_begin_prepare;
	callbacks->prepare_cb = on_prepare;
	callbacks->commit_prepared_cb = on_commit_prepared;
	callbacks->rollback_prepared_cb = on_rollback_prepared;

	callbacks->stream_start_cb = on_stream_start;
	callbacks->stream_stop_cb = on_stream_stop;
	callbacks->stream_commit_cb = on_stream_commit;
	callbacks->stream_prepare_cb = on_stream_prepare;
	callbacks->stream_abort_cb = on_stream_abort;
	callbacks->stream_change_cb = on_change;
	callbacks->stream_truncate_cb = on_truncate;
	callbacks->stream_message_cb = on_message;
}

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

	ctx->output_plugin_private = decoder;
	options->output_type = decoder && !(decoder->stream->format->features & FORMAT_LINES)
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
}

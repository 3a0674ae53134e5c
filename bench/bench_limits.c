/*
 * bench_limits.c
 *		An output plugin that shows what no plugin can avoid.
 *
 * With no options it is the floor, and writes nothing.  With "bytes" and
 * "changes" it is the ceiling: it spreads that many constant bytes evenly over
 * that many changes, and batches them as format/writer.c does.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "fmgr.h"
#include "replication/logical.h"
#include "utils/builtins.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks *callbacks);

#define BATCH_BYTES (120 * 1024)

typedef struct Ceiling
{
	int64 bytes;
	int64 changes;
	int64 owed; /* bytes not yet written, times "changes" */
	StringInfoData batch;
} Ceiling;

static void
on_startup(LogicalDecodingContext *ctx, OutputPluginOptions *options, bool is_init)
{
	Ceiling *ceiling = palloc0(sizeof(Ceiling));
	ListCell *cell;

	foreach (cell, ctx->output_plugin_options)
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "bytes") == 0)
			ceiling->bytes = pg_strtoint64(defGetString(option));
		else if (strcmp(option->defname, "changes") == 0)
			ceiling->changes = pg_strtoint64(defGetString(option));
		else
			elog(ERROR, "unknown option \"%s\"", option->defname);
	}
	initStringInfo(&ceiling->batch);
	ctx->output_plugin_private = ceiling;
	options->output_type = OUTPUT_PLUGIN_TEXTUAL_OUTPUT;
}

static void
send_batch(LogicalDecodingContext *ctx, StringInfo batch)
{
	/* The client adds the last byte, a newline. */
	OutputPluginPrepareWrite(ctx, true);
	appendBinaryStringInfo(ctx->out, batch->data, batch->len - 1);
	OutputPluginWrite(ctx, true);
	resetStringInfo(batch);
}

static void
on_begin(LogicalDecodingContext *ctx, ReorderBufferTXN *txn)
{
}

static void
on_change(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, Relation relation,
		  ReorderBufferChange *change)
{
	Ceiling *ceiling = ctx->output_plugin_private;
	StringInfo batch = &ceiling->batch;
	int length;

	if (ceiling->changes <= 0)
		return;
	ceiling->owed += ceiling->bytes;
	length = (int) (ceiling->owed / ceiling->changes);
	ceiling->owed %= ceiling->changes;

	enlargeStringInfo(batch, length);
	memset(batch->data + batch->len, 'x', length);
	batch->len += length;
	if (batch->len >= BATCH_BYTES)
		send_batch(ctx, batch);
}

static void
on_commit(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	Ceiling *ceiling = ctx->output_plugin_private;

	if (ceiling->batch.len > 0)
		send_batch(ctx, &ceiling->batch);
}

void
_PG_output_plugin_init(OutputPluginCallbacks *callbacks)
{
	callbacks->startup_cb = on_startup;
	callbacks->begin_cb = on_begin;
	callbacks->change_cb = on_change;
	callbacks->commit_cb = on_commit;
}

/*
 * walsender_write.c
 *		Hands messages to whoever is reading the slot.
 *
 * In a walsender, OutputPluginWrite() makes a system call for each message,
 * which costs several times as much as decoding a row.  So small messages are
 * only added to the connection's send buffer.  The client sees the same bytes,
 * in the same order with keepalives and errors, and gets them no later than the
 * end of the WAL record, after which the walsender flushes by itself.
 */
#include "postgres.h"

/* Else libpq.h wants headers that the server's packages do not pull in. */
#undef ENABLE_GSS
#undef USE_OPENSSL

#include "libpq/libpq.h"
#include "port/pg_bswap.h"
#include "replication/walsender.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "pipeline/walsender_write.h"

/* OutputPluginWrite() then waits for a slow client, and reads its replies. */
#define MAX_QUEUED_BYTES (120 * 1024)

/* The protocol's XLogData header: its type, two LSNs and the time of sending. */
#define COPY_DATA 'd'
#define XLOG_DATA 'w'
#define SEND_TIME_OFFSET (1 + 2 * sizeof(XLogRecPtr))
#define HEADER_SIZE (SEND_TIME_OFFSET + sizeof(TimestampTz))

struct WalSndWriter
{
	LogicalDecodingContext *ctx;
	bool has_socket; /* as opposed to calling an SQL function */
	int queued_bytes;
};

WalSndWriter *
walsender_writer_create(LogicalDecodingContext *ctx)
{
	WalSndWriter *client = palloc0(sizeof(WalSndWriter));

	/* A replication connection can call the SQL functions too; they report no progress. */
	client->ctx = ctx;
	client->has_socket = am_walsender && ctx->update_progress != NULL;
	return client;
}

/* It ends each message with a newline, so batching changes nothing for it. */
bool
walsender_serves_pg_recvlogical(const WalSndWriter *client)
{
	return client->has_socket && strcmp(application_name, "pg_recvlogical") == 0;
}

static void
queue(WalSndWriter *client)
{
	StringInfo message = client->ctx->out;
	uint64 now = pg_hton64(GetCurrentTimestamp());

	memcpy(message->data + SEND_TIME_OFFSET, &now, sizeof(now));
	pq_putmessage_noblock(COPY_DATA, message->data, message->len);
	client->queued_bytes += message->len;
	client->ctx->prepared_write = false;
}

/* A WriterSink. */
void
walsender_write(void *arg, const char *data, int length, bool positioned)
{
	WalSndWriter *client = arg;
	StringInfo message = client->ctx->out;
	bool may_queue;

	OutputPluginPrepareWrite(client->ctx, positioned);
	may_queue = client->has_socket && message->len == HEADER_SIZE &&
				message->data[0] == XLOG_DATA && length < MAX_QUEUED_BYTES - client->queued_bytes;
	appendBinaryStringInfo(message, data, length);
	if (may_queue)
		queue(client);
	else
	{
		client->queued_bytes = 0;
		OutputPluginWrite(client->ctx, positioned);
	}
}

/*
 * stream.c
 *		The slot's events, over a replication connection.
 *
 * While the program waits for the target, the stream goes on in the background:
 * it reads some way ahead, so that both servers work at once, and tells the
 * source that its client is alive.
 */
#include "postgres_fe.h"

#include <poll.h>

#include "port/pg_bswap.h"

#include "base/clock.h"
#include "base/quote.h"
#include "source/stream.h"

/* The bytes to read ahead. */
#define READ_AHEAD (4 * 1024 * 1024)

/* Milliseconds between two signs of life. */
#define STATUS_INTERVAL 500

/* The sizes of the protocol's messages: a type, positions, a time and perhaps a flag. */
#define DATA_HEADER_SIZE (1 + 3 * 8)
#define KEEPALIVE_SIZE (1 + 2 * 8 + 1)
#define STATUS_SIZE (1 + 4 * 8 + 1)

typedef struct Message
{
	struct Message *next;
	char *data; /* libpq's */
	int length;
} Message;

struct Stream
{
	Background background;
	const Source *source;
	Db *db;
	bool has_ended; /* after the queued messages, there is only an error */

	Message *first;
	Message *last;
	size_t queued_bytes;

	int offset; /* of the next line in the first message; 0 if it is not begun */
	Event event;
	bool has_event;
	bool skims; /* events, and does not parse them */
	Pool *event_pool;

	XLogRecPtr decoded; /* every commit before this has been handed out */
	XLogRecPtr confirmed;
	bool reply_requested;
	int64 status_time;
};

/* Tells the source what is safe, and asks how far it has come.  A failure shows when reading. */
static void
send_status(Stream *stream)
{
	char status[STATUS_SIZE] = {'r'};
	uint64 position = pg_hton64(stream->confirmed);

	/* Written, flushed and applied are all the same, and the server needs no time. */
	for (int i = 0; i < 3; i++)
		memcpy(status + 1 + 8 * i, &position, 8);
	status[STATUS_SIZE - 1] = true;
	if (!stream->has_ended && PQputCopyData(stream->db->conn, status, STATUS_SIZE) > 0)
		(void) PQflush(stream->db->conn);
	stream->status_time = clock_now();
}

/* Queues the messages that have arrived. */
static void
receive(Stream *stream)
{
	bool is_connected = PQconsumeInput(stream->db->conn);
	char *data;
	int length;

	while ((length = PQgetCopyData(stream->db->conn, &data, true)) > 0)
	{
		Message *message = pg_malloc(sizeof(Message));

		*message = (Message){NULL, data, length};
		*(stream->first ? &stream->last->next : &stream->first) = message;
		stream->last = message;
		stream->queued_bytes += length + sizeof(Message);
	}
	stream->has_ended = length < 0 || !is_connected;
}

/* Frees the first message. */
static void
discard_message(Stream *stream)
{
	Message *message = stream->first;

	stream->first = message->next;
	stream->queued_bytes -= message->length + sizeof(Message);
	stream->offset = 0;
	PQfreemem(message->data);
	free(message);
}

/* Background.socket callback. */
static int
background_socket(Background *self)
{
	const Stream *stream = (Stream *) self;

	return stream->has_ended || stream->queued_bytes >= READ_AHEAD ? -1
																   : PQsocket(stream->db->conn);
}

/* Background.run callback. */
static void
background_run(Background *self, bool has_input)
{
	Stream *stream = (Stream *) self;

	if (has_input)
		receive(stream);
	if (clock_now() - stream->status_time >= STATUS_INTERVAL)
		send_status(stream);
}

/* Frees what is not in the stream's pool. */
static void
release_stream(void *arg)
{
	Stream *stream = arg;

	db_background = NULL;
	while (stream->first != NULL)
		discard_message(stream);
}

/* Appends names and values as the options of START_REPLICATION. */
static void
append_options(List *clauses, List options)
{
	for (int i = 0; i < options.count; i += 2)
		list_append(clauses,
					pool_printf("%s %s",
								quote_name(options.items[i]),
								quote_literal(options.items[i + 1])));
}

/*
 * Waits for the start or the end of START_REPLICATION.  Its failure is transient if the slot has
 * been dropped or invalidated, since the next session knows what to do about that.
 */
static void
await_replication(const Stream *stream)
{
	Slot slot;

	if (db_try_finish(stream->db))
		return;
	slot = source_slot(stream->source);
	if (!slot.exists || slot.is_lost)
		failure.kind = FAILURE_TRANSIENT;
	failure_raise(&failure);
}

/* Starts to read the transactions that commit after a position, until the current pool ends. */
Stream *
stream_start(const Source *source, XLogRecPtr position, List format_options, bool skims)
{
	Stream *stream = pool_alloc(sizeof(Stream));
	List clauses = {0};
	const char *command;

	append_options(&clauses, source->options);
	append_options(&clauses, format_options);
	command = pool_printf("START_REPLICATION SLOT %s LOGICAL %s (%s)",
						  quote_name(source->slot),
						  lsn_text(position),
						  list_join(clauses, ", "));
	stream->source = source;
	stream->db = db_connect_replication(source->endpoint);
	source_await_slot(source);
	db_require(stream->db, PQsendQuery(stream->db->conn, command));
	await_replication(stream);
	stream->db->is_streaming = true;
	stream->skims = skims;
	stream->event_pool = pool_create();
	stream->background = (Background){background_socket, background_run};

	Assert(db_background == NULL);
	db_background = &stream->background;
	pool_on_release(release_stream, stream);
	receive(stream);
	return stream;
}

/* Raises the error with which the stream ended. */
static _Noreturn void
report_end(Stream *stream)
{
	if (PQstatus(stream->db->conn) == CONNECTION_OK)
		await_replication(stream);
	fail(.kind = FAILURE_TRANSIENT, .message = "the source ended the stream");
}

/* Takes note of a keepalive message. */
static void
read_keepalive(Stream *stream, const Message *message)
{
	uint64 position;

	if (message->data[0] != 'k' || message->length < KEEPALIVE_SIZE)
		fail(.message = "the source sent an invalid replication message");
	memcpy(&position, message->data + 1, 8);
	stream->decoded = Max(stream->decoded, pg_ntoh64(position));
	stream->reply_requested |= message->data[KEEPALIVE_SIZE - 1];
}

/* Parses the next line of the first message. */
static void
read_line(Stream *stream)
{
	char *line = stream->first->data + stream->offset;
	int rest = stream->first->length - stream->offset;
	char *end = memchr(line, '\n', rest);
	int length = end ? end - line : rest;
	Pool *previous = pool_switch(stream->event_pool);

	pool_reset(stream->event_pool);
	if (stream->skims)
		event_skim(&stream->event, line, length);
	else
		event_parse(&stream->event, line, length);
	pool_switch(previous);
	stream->offset += length + 1;
	stream->has_event = true;
}

/* The next event, or NULL if none has been received.  It lasts until the one after it is read. */
const Event *
stream_peek(Stream *stream)
{
	while (!stream->has_event && stream->first != NULL)
	{
		Message *message = stream->first;

		if (message->data[0] != 'w')
			read_keepalive(stream, message);
		else if ((stream->offset = Max(stream->offset, DATA_HEADER_SIZE)) < message->length)
		{
			read_line(stream);
			break;
		}
		discard_message(stream);
	}
	return stream->has_event ? &stream->event : NULL;
}

/* Moves past the event that stream_peek() gave. */
void
stream_advance(Stream *stream)
{
	Assert(stream->has_event);
	stream->has_event = false;
}

/* Waits for that many milliseconds at most, and returns whether anything was received. */
bool
stream_wait(Stream *stream, int timeout)
{
	struct pollfd socket = {PQsocket(stream->db->conn), POLLIN};
	bool has_input;

	if (stream->first != NULL)
		return true;
	if (stream->has_ended)
		report_end(stream);
	has_input = poll(&socket, 1, timeout) > 0;
	background_run(&stream->background, has_input);
	return has_input;
}

/* Between two transactions: a position before which no commit is left to be handed out. */
XLogRecPtr
stream_decoded_position(const Stream *stream)
{
	return stream->decoded;
}

/* Has the source asked for a confirmation since the last call, as it does when it shuts down? */
bool
stream_take_reply_request(Stream *stream)
{
	bool requested = stream->reply_requested;

	stream->reply_requested = false;
	return requested;
}

/* Lets the source forget all before a position. */
void
stream_confirm(Stream *stream, XLogRecPtr position)
{
	stream->confirmed = position;
	send_status(stream);
}

/*
 * Ends the stream in good order, so that the last confirmation has counted and
 * the slot is free.  A source that is busy sending is not waited for long.
 */
void
stream_stop(Stream *stream)
{
	struct pollfd socket = {PQsocket(stream->db->conn), POLLIN};
	int64 end = clock_now() + STATUS_INTERVAL;

	if (stream->has_ended || PQputCopyEnd(stream->db->conn, NULL) <= 0)
		return;
	(void) PQflush(stream->db->conn);
	while (!stream->has_ended && clock_now() < end)
	{
		if (poll(&socket, 1, STATUS_INTERVAL) > 0)
			receive(stream);
		while (stream->first != NULL)
			discard_message(stream);
	}
	stream->has_ended = true;
}

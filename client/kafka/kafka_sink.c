/*
 * kafka_sink.c
 *		The target "kafka://": a topic for each table.
 *
 * A table's topic has only its rows and truncates, as its readers know nothing else.
 * Other events go to the topic "notices", and the state to the topic "state".
 *
 * After a crash, records come again from the stored position.  Each has a header
 * "position", which is the same each time and otherwise rises within a partition.
 */
#include "postgres_fe.h"

#include "kafka/broker.h"
#include "kafka/kafka_sink.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_PREFIX_LENGTH 100
#define MAX_TOPIC_LENGTH 249

/* A position is a commit's LSN and a record's number, in hexadecimal. */
#define LSN_DIGITS 16
#define NUMBER_DIGITS 12

typedef struct KafkaSink
{
	Sink base;
	Broker *broker;
	const char *prefix;
	TextMap *topics; /* by a line's names */
	Topic *notices; /* these are NULL until they are needed */
	Topic *state;
	bool is_debezium;

	bool in_transaction;
	uint64 records; /* of the transaction, in tables' topics */
	char position[LSN_DIGITS + 1 + NUMBER_DIGITS];
} KafkaSink;

/* Writes a number with so many hexadecimal digits. */
static inline void
write_hex(char *start, int digits, uint64 number)
{
	for (; digits > 0; number >>= 4)
		start[--digits] = "0123456789ABCDEF"[number & 0xF];
}

/* A name as a part of a topic's, which no other name has. */
static const char *
escape_name(const char *name)
{
	StringInfo part = pool_string();

	for (; *name != '\0'; name++)
		if (strchr(NAME_CHARACTERS, *name) != NULL)
			appendStringInfoChar(part, *name);
		else
			appendStringInfo(part, "-%02X", (unsigned char) *name);
	return part->data;
}

/* The topic of a line's table or view. */
static inline Topic *
topic_of(KafkaSink *sink, const Line *line)
{
	Topic *topic = text_map_get(sink->topics, line->names.data, line->names.length);

	if (unlikely(topic == NULL))
	{
		QualifiedName copy = line_copy(line);
		char *name =
			pool_printf("%s.%s.%s", sink->prefix, escape_name(copy.schema), escape_name(copy.name));

		topic = broker_topic(sink->broker,
							 sink_shorten_name(&sink->base, name, MAX_TOPIC_LENGTH, "--"));
		text_map_put(sink->topics, line->names.data, line->names.length, topic);
	}
	return topic;
}

/* Sends a record with a line's route, and with the position that the transaction has reached. */
static void
send_record(KafkaSink *sink, const Line *line, Record record)
{
	Span route;

	if (sink->in_transaction)
	{
		write_hex(sink->position + LSN_DIGITS + 1, NUMBER_DIGITS, sink->records);
		record.position = (Span){sink->position, sizeof(sink->position)};
	}
	if (line->route.data != NULL)
	{
		route = span_text(line->route);
		record.route = &route;
	}
	broker_send(sink->broker, &record);
}

/* Sends the next record of a table's topic.  Rows without a key stay in order in one partition. */
static inline void
send_row(KafkaSink *sink, const Line *line, Span key, Span value)
{
	sink->records++;
	send_record(sink,
				line,
				(Record){topic_of(sink, line), key.data ? PARTITION_BY_KEY : 0, key, value});
}

/* What a row or a truncate has as its record's value. */
static inline Span
value_of(const KafkaSink *sink, const Line *line)
{
	size_t label = strlen(",\"value\":");

	if (!sink->is_debezium)
		return line->text;
	if (line->op == OP_TRUNCATE)
		return span_member(line->rest, "value");
	return (Span){line->rest.data + label, line->rest.length - label - 1};
}

/* The key that a row of the JSON format has after its change. */
static Span
new_key(const Line *line)
{
	StringInfo key = pool_string();
	Span row = span_member(line->rest, "new");
	Span members = line->key;
	Span name;
	Span old_value;

	while (span_next_member(&members, &name, &old_value))
	{
		Span value = span_member(row, pool_printf("%.*s", SPAN_ARGS(name)));

		appendStringInfo(key,
						 "%c\"%.*s\":%.*s",
						 key->len == 0 ? '{' : ',',
						 SPAN_ARGS(name),
						 SPAN_ARGS(value.data ? value : old_value));
	}
	appendStringInfoChar(key, '}');
	return (Span){key->data, key->len};
}

/* A row event of the JSON format with another op and key, and of its other fields all but some. */
static Span
rewrite_row(const Line *line, const char *op, Span key, const char *omitted,
			const char *also_omitted)
{
	StringInfo text = pool_string();
	Span members = line->rest;
	Span name;
	Span value;

	appendStringInfo(text,
					 "{\"op\":\"%s\"%.*s%.*s",
					 op,
					 (int) (line->key.data - line->names.data),
					 line->names.data,
					 SPAN_ARGS(key));
	while (span_next_member(&members, &name, &value))
		if (!span_equal(name, span_of(omitted)) && !span_equal(name, span_of(also_omitted)))
			appendStringInfo(text, ",\"%.*s\":%.*s", SPAN_ARGS(name), SPAN_ARGS(value));
	appendStringInfoChar(text, '}');
	return (Span){text->data, text->len};
}

/*
 * Sends a row.  A delete is followed by a tombstone, so that compaction can forget
 * the key.  The new key of an update can be in another partition, which makes it a
 * delete and an insert; in the Debezium format the plugin has done that.
 */
static void
put_row(KafkaSink *sink, const Line *line)
{
	bool may_change_key =
		!sink->is_debezium && line->key.data && (line->op == OP_UPDATE || line->op == OP_UPSERT);
	Span key = may_change_key ? new_key(line) : line->key;

	if (may_change_key && !span_equal(key, line->key))
	{
		bool is_whole = line->op == OP_UPDATE && span_member(line->rest, "unchanged").data == NULL;

		send_row(sink, line, line->key, rewrite_row(line, "delete", line->key, "new", "unchanged"));
		send_row(sink, line, line->key, (Span){0});
		send_row(sink,
				 line,
				 key,
				 rewrite_row(line, is_whole ? "insert" : "upsert", key, "old", ""));
		return;
	}
	send_row(sink, line, key, value_of(sink, line));
	if (line->op == OP_DELETE && key.data != NULL)
		send_row(sink, line, key, (Span){0});
}

/* Sends a truncate to each partition, as it has its place among the rows of each. */
static void
put_truncate(KafkaSink *sink, const Line *line)
{
	Topic *topic = topic_of(sink, line);
	int count = broker_count_partitions(sink->broker, topic);

	/* A compacted topic takes no record without a key, and keeps the last of each. */
	Span key = span_of(line->route.data ? pool_printf("[%.*s]", SPAN_ARGS(line->route)) : "{}");

	sink->records++;
	for (int partition = 0; partition < count; partition++)
		send_record(sink, line, (Record){topic, partition, key, value_of(sink, line)});
}

/* Sends any other event.  It is not numbered, since some come once for each connection. */
static void
put_notice(KafkaSink *sink, const Line *line)
{
	if (sink->notices == NULL)
		sink->notices = broker_topic(sink->broker, pool_printf("%s.notices", sink->prefix));
	send_record(sink, line, (Record){sink->notices, 0, .value = line->text});
}

/* SinkMethods.put callback. */
static void
put(Sink *self, const Line *line)
{
	KafkaSink *sink = (KafkaSink *) self;

	if (line_is_row(line))
		put_row(sink, line);
	else if (line->op == OP_TRUNCATE)
		put_truncate(sink, line);
	else if (line->op == OP_BEGIN)
	{
		sink->in_transaction = true;
		sink->records = 0;
		write_hex(sink->position, LSN_DIGITS, line->lsn);
		if (self->is_loading)
			put_notice(sink, line);
	}
	else if (line->op == OP_COMMIT)
	{
		/* Whoever sees the end of a load can count on its rows. */
		if (self->is_loading)
		{
			broker_await_all(sink->broker);
			put_notice(sink, line);
		}
		sink->in_transaction = false;
	}
	else
		put_notice(sink, line);
}

/* SinkMethods.flush callback.  librdkafka sends by itself, so this only looks for failures. */
static void
flush(Sink *self)
{
	broker_poll(((KafkaSink *) self)->broker);
}

/* The name of the topic that holds the state. */
static const char *
state_topic(const KafkaSink *sink)
{
	return pool_printf("%s.state", sink->prefix);
}

/* SinkMethods.store callback. */
static void
store(Sink *self, const char *state)
{
	KafkaSink *sink = (KafkaSink *) self;

	broker_await_all(sink->broker);
	if (sink->state == NULL)
		sink->state = broker_topic(sink->broker, state_topic(sink));
	broker_send(sink->broker, &(Record){sink->state, 0, span_of("state"), span_of(state)});
	broker_await_all(sink->broker);
}

/* SinkMethods.read_state callback. */
static const char *
read_state(Sink *self)
{
	KafkaSink *sink = (KafkaSink *) self;

	return broker_read_last(sink->broker, state_topic(sink));
}

/* SinkMethods.recover callback.  Nothing can be taken back from a topic. */
static bool
recover(Sink *self)
{
	((KafkaSink *) self)->is_debezium = sink_writes_debezium(self);
	return true;
}

/* Sets up a sink for "HOST:PORT/TOPIC-PREFIX", until the current pool ends. */
Sink *
kafka_sink_create(Source *source, const char *location, List settings)
{
	static const SinkMethods methods = {NULL, read_state, recover, put, flush, store};
	KafkaSink *sink = pool_alloc(sizeof(KafkaSink));
	const char *slash = strchr(location, '/');
	size_t length = slash ? strspn(slash + 1, NAME_CHARACTERS ".-") : 0;

	/* No message quotes the location, in case someone has put a password into it. */
	if (slash == location || length == 0 || length > MAX_PREFIX_LENGTH ||
		slash[1 + length] != '\0' || strchr(location, '@') != NULL)
		fail(.message = "a Kafka target must be " KAFKA_SCHEME "HOST:PORT/TOPIC-PREFIX",
			 .hint =
				 "A prefix has up to 100 letters, digits, dots, hyphens and underscores. Give credentials with -X.");

	sink_init(&sink->base, &methods, source);
	sink->base.address = location;
	sink->base.takes_debezium = true;
	sink->prefix = slash + 1;
	sink->topics = text_map_create();
	sink->position[LSN_DIGITS] = '-';
	sink->broker =
		broker_connect(pool_printf("%.*s", (int) (slash - location), location), settings);
	return &sink->base;
}

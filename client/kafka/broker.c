/*
 * broker.c
 *		The connection to a Kafka cluster, through librdkafka.
 *
 * A reader drops repeats by their position, so a partition must never get a record
 * without all before it.  The producer is therefore idempotent, stops at the first
 * record that fails, and lets none time out.  A cluster that is silent for long ends
 * the session instead, which also lets go of the source: a server cannot shut down
 * while a client has not confirmed all that it was sent.
 */
#include "postgres_fe.h"

#include <librdkafka/rdkafka.h>

#include "base/clock.h"
#include "base/db.h"
#include "kafka/broker.h"

/* Times are in milliseconds.  How long the cluster may make no progress, unless the user says. */
#define DEFAULT_PATIENCE 30000

/* And how long once a signal has asked us to stop. */
#define PATIENCE_ON_SIGNAL 1000

#define REQUEST_TIME 5000
#define POLL_TIME 10

struct Broker
{
	Pool *pool;
	rd_kafka_t *producer;
	rd_kafka_t *consumer; /* NULL until it is needed */
	rd_kafka_conf_t *settings; /* for both */
	int patience;

	rd_kafka_resp_err_t refusal; /* of the first record that failed */
	char refused_topic[256];
	char last_error[512]; /* of a connection */
};

/* A wait for the cluster. */
typedef struct Wait
{
	int64 since; /* the last progress */
	int queued; /* records at that time */
} Wait;

/* Settings that the promises rest on, with their values.  NULL leaves librdkafka's. */
static const char *const fixed_settings[][2] = {
	{"enable.idempotence", "true"},
	{"enable.gapless.guarantee", "true"},
	{"message.timeout.ms", "0"},
	{"delivery.report.only.error", "true"},
	{"acks", "all"},
	{"request.required.acks", NULL},
	{"transactional.id", NULL},
	{"bootstrap.servers", NULL},
	{"metadata.broker.list", NULL},
};

/*
 * The partitioner is that of Kafka's own clients, so that topics can be joined by key.
 * With one request at a time, the order holds even where a broker checks no sequence
 * numbers, as librdkafka's mock does not.
 */
static const char *const default_settings[][2] = {
	{"client.id", "filterdecode"},
	{"log_level", "0"},
	{"max.in.flight", "1"},
	{"partitioner", "murmur2_random"},
	{"queue.buffering.max.kbytes", "16384"},
	{"queue.buffering.max.messages", "50000"},
};

/* The cluster has answered this process, so the address is no mistake. */
static bool was_reached;

/* librdkafka's callback for a record that has failed for good. */
static void
note_refusal(rd_kafka_t *handle, const rd_kafka_message_t *message, void *arg)
{
	Broker *broker = arg;

	if (broker->refusal != RD_KAFKA_RESP_ERR_NO_ERROR)
		return;
	broker->refusal = message->err;
	strlcpy(broker->refused_topic,
			rd_kafka_topic_name(message->rkt),
			sizeof(broker->refused_topic));
}

/* librdkafka's callback for other errors, from which it recovers by itself if it can. */
static void
note_error(rd_kafka_t *handle, int error, const char *reason, void *arg)
{
	Broker *broker = arg;

	if (error != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
		strlcpy(broker->last_error, reason, sizeof(broker->last_error));
}

/* Raises an error about a topic.  Those that only a person can cure are final. */
static _Noreturn void
report(rd_kafka_resp_err_t error, const char *topic)
{
	Failure report = {
		.message = pool_printf("Kafka failed on topic \"%s\": %s", topic, rd_kafka_err2str(error))};

	if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
		report.hint =
			"Raise the topic's max.message.bytes, and give the same with -X message.max.bytes.";
	else if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
		report.hint = "Create the topic, or let the brokers do so.";
	else if (error != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED &&
			 error != RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED &&
			 error != RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION &&
			 error != RD_KAFKA_RESP_ERR_INVALID_RECORD)
		report.kind = FAILURE_TRANSIENT;
	failure_raise(&report);
}

/* Runs librdkafka's callbacks, for that long at most, and fails if a record has. */
static void
poll_producer(Broker *broker, int timeout)
{
	char reason[512];
	rd_kafka_resp_err_t fatal;

	rd_kafka_poll(broker->producer, timeout);
	if (broker->refusal != RD_KAFKA_RESP_ERR_NO_ERROR &&
		broker->refusal != RD_KAFKA_RESP_ERR__PURGE_QUEUE &&
		broker->refusal != RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)
		report(broker->refusal, broker->refused_topic);
	fatal = rd_kafka_fatal_error(broker->producer, reason, sizeof(reason));
	if (fatal != RD_KAFKA_RESP_ERR_NO_ERROR || broker->refusal != RD_KAFKA_RESP_ERR_NO_ERROR)
		fail(.kind = fatal == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ? FAILURE_ERROR
																			 : FAILURE_TRANSIENT,
			 .message = pool_printf("the Kafka producer has stopped: %s",
									fatal ? reason : rd_kafka_err2str(broker->refusal)));
}

/* Fails if a record has. */
void
broker_poll(Broker *broker)
{
	poll_producer(broker, 0);
}

/* Begins to wait. */
static Wait
start_waiting(const Broker *broker)
{
	return (Wait){clock_now(), rd_kafka_outq_len(broker->producer)};
}

/* Between two tries: keeps the source's stream alive, and returns false if patience has run out. */
static bool
keep_waiting(Broker *broker, Wait *wait)
{
	broker_poll(broker);
	if (db_background != NULL)
		db_background->run(db_background, false);
	if (rd_kafka_outq_len(broker->producer) < wait->queued && !interrupted)
		*wait = start_waiting(broker);
	if (clock_now() - wait->since >= PATIENCE_ON_SIGNAL)
		interrupt_check();
	return clock_now() - wait->since < broker->patience;
}

/* Raises the error for a cluster that does not answer. */
static _Noreturn void
report_silence(const Broker *broker)
{
	fail(.kind = was_reached ? FAILURE_TRANSIENT : FAILURE_ERROR,
		 .message = pool_printf("Kafka has not answered for %.0f s%s%s",
								broker->patience / 1000.0,
								broker->last_error[0] ? ": " : "",
								broker->last_error));
}

/* Gives librdkafka a setting. */
static void
configure(rd_kafka_conf_t *settings, const char *name, const char *value)
{
	char reason[512];

	if (rd_kafka_conf_set(settings, name, value, reason, sizeof(reason)) != RD_KAFKA_CONF_OK)
		fail(.message = pool_printf("invalid Kafka setting: %s", reason));
}

/* Takes one of the user's settings. */
static void
configure_as_given(Broker *broker, const char *given, const char *value)
{
	const char *name =
		strncmp(given, "topic.", strlen("topic.")) == 0 ? strchr(given, '.') + 1 : given;
	bool is_fixed = strcmp(name, "partitioner") == 0 && strcmp(value, "random") == 0;

	configure(broker->settings, given, value);
	if (strcmp(name, "message.timeout.ms") == 0 || strcmp(name, "delivery.timeout.ms") == 0)
	{
		long patience = strtol(value, NULL, 0);

		broker->patience = patience > 0 ? (int) patience : PG_INT32_MAX;
		return;
	}
	for (size_t i = 0; i < lengthof(fixed_settings); i++)
		is_fixed |= strcmp(name, fixed_settings[i][0]) == 0;
	if (is_fixed)
		fail(.message = pool_printf("Kafka setting \"%s\" cannot be changed", given),
			 .detail = "The order and the safety of the events rest on it.");
}

/* Frees librdkafka's parts.  Records that are not acknowledged are dropped, and will come again. */
static void
release_broker(void *arg)
{
	const Broker *broker = arg;

	if (broker->producer != NULL)
	{
		rd_kafka_purge(broker->producer, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
		rd_kafka_poll(broker->producer, 0);
		rd_kafka_destroy(broker->producer);
	}
	if (broker->consumer != NULL)
		rd_kafka_destroy(broker->consumer);
	rd_kafka_conf_destroy(broker->settings);
}

/* Makes a producer or a consumer. */
static rd_kafka_t *
create_handle(const Broker *broker, rd_kafka_type_t type)
{
	rd_kafka_conf_t *settings = rd_kafka_conf_dup(broker->settings);
	char reason[512];
	rd_kafka_t *handle;

	for (size_t i = 0; type == RD_KAFKA_PRODUCER && i < lengthof(fixed_settings); i++)
		if (fixed_settings[i][1] != NULL)
			configure(settings, fixed_settings[i][0], fixed_settings[i][1]);
	if ((handle = rd_kafka_new(type, settings, reason, sizeof(reason))) == NULL)
	{
		rd_kafka_conf_destroy(settings);
		fail(.message = pool_printf("invalid Kafka settings: %s", reason));
	}
	return handle;
}

/* Starts a producer, until the current pool ends.  The settings are names and values in turn. */
Broker *
broker_connect(const char *servers, List settings)
{
	Broker *broker = pool_alloc(sizeof(Broker));

	broker->pool = current_pool;
	broker->patience = DEFAULT_PATIENCE;
	broker->settings = rd_kafka_conf_new();
	pool_on_release(release_broker, broker);
	rd_kafka_conf_set_opaque(broker->settings, broker);
	rd_kafka_conf_set_error_cb(broker->settings, note_error);
	rd_kafka_conf_set_dr_msg_cb(broker->settings, note_refusal);

	for (size_t i = 0; i < lengthof(default_settings); i++)
		configure(broker->settings, default_settings[i][0], default_settings[i][1]);
	for (int i = 0; i < settings.count; i += 2)
		configure_as_given(broker, settings.items[i], settings.items[i + 1]);
	configure(broker->settings, "bootstrap.servers", servers);
	broker->producer = create_handle(broker, RD_KAFKA_PRODUCER);
	return broker;
}

/* For pool_on_release(). */
static void
release_topic(void *topic)
{
	rd_kafka_topic_destroy(topic);
}

/* Makes a topic's handle, until the current pool ends. */
static Topic *
open_topic(rd_kafka_t *handle, const char *name)
{
	Topic *topic = rd_kafka_topic_new(handle, name, NULL);

	if (topic == NULL)
		report(rd_kafka_last_error(), name);
	pool_on_release(release_topic, topic);
	return topic;
}

/*
 * Asks for a topic's number of partitions.  For an unknown topic a consumer gets 0,
 * while a producer waits for the brokers to create it.
 */
static int
count_partitions(Broker *broker, rd_kafka_t *handle, Topic *topic)
{
	Wait wait = start_waiting(broker);
	rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;

	do
	{
		const rd_kafka_metadata_t *metadata;
		int count = 0;

		if (rd_kafka_metadata(handle,
							  false,
							  topic,
							  &metadata,
							  Min(REQUEST_TIME, broker->patience)) == RD_KAFKA_RESP_ERR_NO_ERROR)
		{
			was_reached = true;
			if (metadata->topic_cnt == 1 && !(error = metadata->topics[0].err))
				count = metadata->topics[0].partition_cnt;
			rd_kafka_metadata_destroy(metadata);
		}
		if (count > 0 ||
			(handle == broker->consumer && error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART))
			return count;
		poll_producer(broker, 10 * POLL_TIME);
	} while (error != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED && keep_waiting(broker, &wait));

	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		report(error, rd_kafka_topic_name(topic));
	report_silence(broker);
}

/* A topic's present number of partitions. */
int
broker_count_partitions(Broker *broker, Topic *topic)
{
	return count_partitions(broker, broker->producer, topic);
}

/* A topic to send to.  It is known to exist, as its first records must not fail alone. */
Topic *
broker_topic(Broker *broker, const char *name)
{
	Pool *previous = pool_switch(broker->pool);
	Topic *topic = open_topic(broker->producer, name);

	pool_switch(previous);
	(void) broker_count_partitions(broker, topic);
	return topic;
}

/* Tries to queue a copy of a record. */
static rd_kafka_resp_err_t
produce(const Broker *broker, const Record *record)
{
	rd_kafka_headers_t *headers = rd_kafka_headers_new(2);
	rd_kafka_resp_err_t error;

	if (record->position.data != NULL)
		rd_kafka_header_add(headers,
							"position",
							-1,
							record->position.data,
							(ssize_t) record->position.length);
	if (record->route != NULL)
		rd_kafka_header_add(headers,
							"route",
							-1,
							record->route->data,
							(ssize_t) record->route->length);
	error = rd_kafka_producev(broker->producer,
							  RD_KAFKA_V_RKT(record->topic),
							  RD_KAFKA_V_PARTITION(record->partition),
							  RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
							  RD_KAFKA_V_KEY(record->key.data, record->key.length),
							  RD_KAFKA_V_VALUE(unconstify(char *, record->value.data),
											   record->value.length),
							  RD_KAFKA_V_HEADERS(headers),
							  RD_KAFKA_V_END);
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		rd_kafka_headers_destroy(headers);
	return error;
}

/* Queues a record.  While the queue is full this waits, and so holds the stream back. */
void
broker_send(Broker *broker, const Record *record)
{
	rd_kafka_resp_err_t error = produce(broker, record);
	Wait wait;

	if (likely(error == RD_KAFKA_RESP_ERR_NO_ERROR))
		return;
	for (wait = start_waiting(broker); error == RD_KAFKA_RESP_ERR__QUEUE_FULL;)
	{
		bool was_empty = rd_kafka_outq_len(broker->producer) == 0;

		poll_producer(broker, 1);
		if (!keep_waiting(broker, &wait))
			report_silence(broker);
		error = produce(broker, record);
		if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL && was_empty)
			fail(.message =
					 pool_printf("an event for topic \"%s\" is larger than the producer's queue",
								 rd_kafka_topic_name(record->topic)),
				 .hint = "Raise -X queue.buffering.max.kbytes.");
	}
	broker_poll(broker);
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		report(error, rd_kafka_topic_name(record->topic));
}

/* Returns when the brokers have acknowledged every record. */
void
broker_await_all(Broker *broker)
{
	Wait wait = start_waiting(broker);

	while (rd_kafka_flush(broker->producer, 1) != RD_KAFKA_RESP_ERR_NO_ERROR)
		if (!keep_waiting(broker, &wait))
			report_silence(broker);
	broker_poll(broker);
}

/* For pool_on_release(). */
static void
stop_consuming(void *topic)
{
	rd_kafka_consume_stop(topic, 0);
}

/* The value of the record at an offset of a topic's first partition, in the pool "into". */
static const char *
read_record(Broker *broker, Topic *topic, int64 offset, Pool *into)
{
	Wait wait = start_waiting(broker);
	rd_kafka_message_t *message;
	rd_kafka_resp_err_t error;
	char *text;

	if (rd_kafka_consume_start(topic, 0, offset) != 0)
		report(rd_kafka_last_error(), rd_kafka_topic_name(topic));
	pool_on_release(stop_consuming, topic);
	while ((message = rd_kafka_consume(topic, 0, 10 * POLL_TIME)) == NULL)
		if (!keep_waiting(broker, &wait))
			report_silence(broker);

	text = memset(pool_alloc_in(into, message->len + 1), 0, message->len + 1);
	if (message->payload != NULL)
		memcpy(text, message->payload, message->len);
	error = message->err;
	rd_kafka_message_destroy(message);
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		report(error, rd_kafka_topic_name(topic));
	return text;
}

/* The last value in a topic's first partition, or NULL if that has never had one. */
const char *
broker_read_last(Broker *broker, const char *name)
{
	Pool *outer = current_pool;
	Pool *pool = pool_push();
	Wait wait = start_waiting(broker);
	const char *text = NULL;
	int64_t low = 0;
	int64_t high = 0;
	Topic *topic;

	if (broker->consumer == NULL)
	{
		/* A fetch that waits for more would hold up the next request. */
		configure(broker->settings, "fetch.wait.max.ms", "10");
		broker->consumer = create_handle(broker, RD_KAFKA_CONSUMER);
	}
	topic = open_topic(broker->consumer, name);
	if (count_partitions(broker, broker->consumer, topic) > 0)
		while (rd_kafka_query_watermark_offsets(broker->consumer,
												name,
												0,
												&low,
												&high,
												REQUEST_TIME) != RD_KAFKA_RESP_ERR_NO_ERROR)
		{
			poll_producer(broker, 10 * POLL_TIME);
			if (!keep_waiting(broker, &wait))
				report_silence(broker);
		}
	if (high > 0 && low >= high)
		fail(.message = pool_printf("the records of topic \"%s\" have expired", name),
			 .hint =
				 "Run \"filterdecode drop\" with --slot, and copy to another prefix. Give its state topic cleanup.policy=compact.");
	if (high > 0)
		text = read_record(broker, topic, high - 1, outer);
	pool_pop(pool);
	return text;
}

/*
 * broker.h
 *		The connection to a Kafka cluster, through librdkafka.
 */
#ifndef FILTERDECODE_BROKER_H
#define FILTERDECODE_BROKER_H

#include "sink/line.h"

/* For Record.partition: the key decides. */
#define PARTITION_BY_KEY (-1)

typedef struct Broker Broker;
typedef struct rd_kafka_topic_s Topic;

/* A Span whose "data" is NULL is Kafka's null. */
typedef struct Record
{
	Topic *topic;
	int partition;
	Span key;
	Span value;
	Span position; /* a header, unless it is null */
	const Span *route; /* a header, or NULL */
} Record;

extern Broker *broker_connect(const char *servers, List settings);
extern Topic *broker_topic(Broker *broker, const char *name);
extern int broker_count_partitions(Broker *broker, Topic *topic);
extern void broker_send(Broker *broker, const Record *record);
extern void broker_poll(Broker *broker);
extern void broker_await_all(Broker *broker);
extern const char *broker_read_last(Broker *broker, const char *name);

#endif

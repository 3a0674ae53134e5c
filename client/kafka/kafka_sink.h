/*
 * kafka_sink.h
 *		The target "kafka://": a topic for each table.
 */
#ifndef FILTERDECODE_KAFKA_SINK_H
#define FILTERDECODE_KAFKA_SINK_H

#include "sink/sink.h"

#define KAFKA_SCHEME "kafka://"

extern Sink *kafka_sink_create(Source *source, const char *location, List settings);

#endif

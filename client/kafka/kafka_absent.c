/*
 * kafka_absent.c
 *		Stands in for the rest of this folder in a build without librdkafka.
 */
#include "postgres_fe.h"

#include "kafka/kafka_sink.h"

/* Says what is missing. */
Sink *
kafka_sink_create(Source *source, const char *location, List settings)
{
	fail(.message = "this filterdecode was built without librdkafka, which Kafka targets need",
		 .hint =
			 "Install its development package (librdkafka-dev or librdkafka-devel), and build again.");
}

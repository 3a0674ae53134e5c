/*
 * sink.h
 *		A target that keeps the events themselves: files, or Kafka.
 */
#ifndef FILTERDECODE_SINK_H
#define FILTERDECODE_SINK_H

#include "base/text_map.h"
#include "loop/target.h"
#include "sink/line.h"
#include "sink/sink_state.h"

typedef struct Sink Sink;

typedef struct SinkMethods
{
	/* Optional: keeps other processes from writing, or returns false.  It may create the target. */
	bool (*try_lock)(Sink *self);

	/* The state's text, or NULL.  Fails if there is none, but something else is in the way. */
	const char *(*read_state)(Sink *self);

	/* Cleans up after a crash, and returns false if it is sure that it holds no event. */
	bool (*recover)(Sink *self);

	/* Takes an event, "begin" and "commit" included. */
	void (*put)(Sink *self, const Line *line);

	/* Passes on what it has only buffered. */
	void (*flush)(Sink *self);

	/* Makes all so far durable, and after that the state. */
	void (*store)(Sink *self, const char *state);
} SinkMethods;

struct Sink
{
	Target base; /* while it is eager, every commit is durable */
	const SinkMethods *methods;
	const char *address; /* the same for each run, to name the slot */
	bool takes_debezium; /* which is then its default format */

	Source *source;
	Pool *pool; /* lasts as long as the sink */
	SinkState state;
	bool is_loading;
	TextMap *warned; /* the names of the tables whose skipped changes were logged */
};

/* sink.c */
extern void sink_init(Sink *sink, const SinkMethods *methods, Source *source);
extern void sink_put(Sink *sink, const Event *event);
extern void sink_store(Sink *sink);
extern char *sink_default_slot(const Sink *sink);
extern char *sink_shorten_name(const Sink *sink, char *name, int limit, const char *separator);

/* sink_load.c */
extern void sink_load(Sink *sink, bool replaces);

/* sink_options.c */
extern List sink_take_reader_options(Sink *sink, List given);
extern bool sink_writes_debezium(const Sink *sink);
extern void sink_use_feed(const Sink *sink);

#endif

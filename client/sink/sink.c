/*
 * sink.c
 *		A target that keeps the events themselves: files, or Kafka.
 *
 * It has no rows to compare, and so repairs nothing.  "stale" and "skipped" go to
 * its readers like any other event, and a resync is their cure.
 */
#include "postgres_fe.h"

#include "common/hashfn.h"
#include "common/logging.h"

#include "sink/sink.h"

/* Tells the operator what the readers are told. */
static void
log_notice(Sink *sink, const Line *line)
{
	if (line->op == OP_STALE)
		pg_log_warning("the copy of \"%s\" is stale: %.*s",
					   name_label(line_copy(line)),
					   SPAN_ARGS(span_text(span_member(line->rest, "reason"))));
	else if (text_map_add(sink->warned, line->names.data, line->names.length))
		pg_log_warning("changes of \"%s\" are being skipped", name_label(line_copy(line)));
}

/* Hands on an event that event_skim() has read. */
void
sink_put(Sink *sink, const Event *event)
{
	Line line;

	line_scan(&line, event);
	if (unlikely(line.op == OP_STALE || line.op == OP_SKIPPED))
		log_notice(sink, &line);
	sink->methods->put(sink, &line);
}

/* Makes all events so far durable, and then the state. */
void
sink_store(Sink *sink)
{
	sink->methods->flush(sink);
	sink->methods->store(sink, sink_state_print(&sink->state));
	sink->base.is_eager = false;
}

/* TargetMethods.apply callback. */
static void
apply(Target *self, const Event *event)
{
	sink_put((Sink *) self, event);
}

/* TargetMethods.flush callback. */
static void
flush(Target *self)
{
	((Sink *) self)->methods->flush((Sink *) self);
}

/* TargetMethods.commit callback.  The loop has flushed, so readers have it all. */
static void
commit(Target *self, XLogRecPtr position, bool durably)
{
	Sink *sink = (Sink *) self;

	if ((!durably && !self->is_eager) || position == sink->state.position)
		return;
	sink->state.position = position;
	sink_store(sink);
}

/* TargetMethods.maintain callback. */
static void
maintain(Target *self, XLogRecPtr position)
{
	flush(self);
}

/* Sets up the part that all sinks have, in the current pool. */
void
sink_init(Sink *sink, const SinkMethods *methods, Source *source)
{
	static const TargetMethods target_methods = {.apply = apply,
												 .flush = flush,
												 .commit = commit,
												 .maintain = maintain};

	sink->base.methods = &target_methods;
	sink->base.wants_lines = true;
	list_append(&sink->base.format_options, "batch");
	list_append(&sink->base.format_options, "on");
	sink->methods = methods;
	sink->source = source;
	sink->pool = current_pool;
	sink->warned = text_map_create();
	source->may_omit_actions = true;
}

/* A slot's name that is made from the last part of the address, and differs for any other. */
char *
sink_default_slot(const Sink *sink)
{
	const char *address = sink->address;
	char *name = pool_printf("filterdecode_%.40s_%08x",
							 strrchr(address, '/') + 1,
							 hash_bytes((const unsigned char *) address, strlen(address)));

	for (char *c = name; *c != '\0'; c++)
		if (strchr("abcdefghijklmnopqrstuvwxyz0123456789", *c = pg_ascii_tolower(*c)) == NULL)
			*c = '_';
	return name;
}

/*
 * Cuts an ASCII name that is over the limit, and ends it with a separator and its
 * digest.  Two tenants must never share a name, so that is SHA-256, which the source has.
 */
char *
sink_shorten_name(const Sink *sink, char *name, int limit, const char *separator)
{
	const char *digest;

	if (strlen(name) <= (size_t) limit)
		return name;
	digest =
		db_value(sink->source->db, "SELECT encode(sha256(convert_to($1, 'UTF8')), 'hex')", name);
	return pool_printf("%.*s%s%s",
					   limit - (int) (strlen(separator) + strlen(digest)),
					   name,
					   separator,
					   digest);
}

/*
 * sink_options.c
 *		The plugin's options that say how events look, which a feed cannot hold.
 */
#include "postgres_fe.h"

#include "sink/sink.h"
#include "source/feed.h"

#define FRAMED_DEBEZIUM "debezium-framed"

/* The usual spelling of an option of the slot's reader, or NULL for any other. */
static const char *
reader_option(const char *given)
{
	static const char *const names[] = {"big-numbers",
										"format",
										"include-position",
										"include-relations",
										"include-schema",
										"messages",
										"on-error",
										"origin",
										"prefilter",
										"read-ahead",
										"related-memory",
										"route-truncate",
										"skip-unchanged",
										"values"};
	char *name = pool_strdup(given);

	for (char *c = name; *c != '\0'; c++)
		*c = *c == '_' ? '-' : pg_ascii_tolower(*c);
	for (size_t i = 0; i < lengthof(names); i++)
		if (strcmp(name, names[i]) == 0)
			return names[i];
	return NULL;
}

/* Gives an option a value, in place of any that it has. */
static void
set_option(List *options, const char *name, const char *value)
{
	if (strchr(value, '\n') != NULL)
		fail(.message = pool_printf("the value of option \"%s\" must be one word", name));
	for (int i = 0; i < options->count; i += 2)
		if (strcmp(options->items[i], name) == 0)
		{
			options->items[i + 1] = pool_strdup(value);
			return;
		}
	list_append(options, name);
	list_append(options, value);
}

/* Is the format that the state has Debezium's? */
bool
sink_writes_debezium(const Sink *sink)
{
	const List *options = &sink->state.options;

	Assert(strcmp(options->items[0], "format") == 0);
	return strcmp(options->items[1], FRAMED_DEBEZIUM) == 0;
}

/* The plugin's format that serves the one which the user asks for. */
static const char *
choose_format(const Sink *sink, const char *wanted)
{
	bool is_debezium = pg_strcasecmp(wanted, "debezium") == 0;

	if (is_debezium ? !sink->takes_debezium : pg_strcasecmp(wanted, "json") != 0)
		fail(.message = pool_printf("this target cannot have format \"%s\"", wanted),
			 .hint = "Files have format \"json\", and Kafka has \"debezium\" or \"json\".");
	if (sink->state.phase != SINK_NONE && is_debezium != sink_writes_debezium(sink))
		fail(.message = "the format of a copy cannot be changed",
			 .hint = "Leave out option \"format\", or copy to a new target.");
	return is_debezium ? FRAMED_DEBEZIUM : "json";
}

/* Puts the reader's options among those given into the state, and returns the feed's. */
List
sink_take_reader_options(Sink *sink, List given)
{
	List *options = &sink->state.options;
	List rules = {0};

	if (sink->state.phase == SINK_NONE)
		set_option(options, "format", sink->takes_debezium ? FRAMED_DEBEZIUM : "json");
	for (int i = 0; i < given.count; i += 2)
	{
		const char *name = reader_option(given.items[i]);
		const char *value = given.items[i + 1];

		if (name != NULL)
			set_option(options,
					   name,
					   text_equal(name, "format") ? choose_format(sink, value) : value);
		else
		{
			list_append(&rules, given.items[i]);
			list_append(&rules, value);
		}
	}
	return rules;
}

/* Has all that reads the source go by the state's feed and options. */
void
sink_use_feed(const Sink *sink)
{
	feed_use(sink->source, sink->state.slot);
	foreach (const char, text, sink->state.options)
		list_append(&sink->source->options, text);
}

/*
 * sink_state.c
 *		What a sink stores about its copy, as lines of a name and a value.
 */
#include "postgres_fe.h"

#include "base/failure.h"
#include "base/quote.h"
#include "sink/sink_state.h"

/* Raise it with any change that an older program would misread. */
#define STATE_VERSION "1"

static const char *const phase_names[] = {"none", "new", "load", "follow", "dropped"};

/* Fails unless the stored text is as it must be. */
static void
require(bool is_valid)
{
	if (!is_valid)
		fail(.message = "the target's stored state is damaged",
			 .hint = "Run \"filterdecode drop\" with --slot, and copy to a new target.");
}

/* Ends a text at a separator, and returns what follows that. */
static char *
split(char *text, char separator)
{
	char *found = strchr(text, separator);

	require(found != NULL);
	*found = '\0';
	return found + 1;
}

/* Looks a phase up. */
static SinkPhase
parse_phase(const char *text)
{
	SinkPhase phase = SINK_DROPPED;

	while (phase > SINK_NONE && strcmp(text, phase_names[phase]) != 0)
		phase--;
	return phase;
}

/* Reads one line after the first. */
static void
parse_field(SinkState *state, const char *name, char *value)
{
	if (strcmp(name, "phase") == 0)
		state->phase = parse_phase(value);
	else if (strcmp(name, "slot") == 0)
		state->slot = value;
	else if (strcmp(name, "system") == 0)
		state->source_system = value;
	else if (strcmp(name, "database") == 0)
		state->source_database = value;
	else if (strcmp(name, "timeline") == 0)
		state->source_timeline = value;
	else if (strcmp(name, "position") == 0)
		state->position = lsn_parse(value);
	else if (strcmp(name, "rotate-size") == 0)
		state->rotate_size = strtoll(value, NULL, 10);
	else if (strcmp(name, "notice") == 0)
		list_append(&state->notices, value);
	else
	{
		require(strcmp(name, "option") == 0);
		list_append(&state->options, value);
		list_append(&state->options, split(value, '='));
	}
}

/* Reads what sink_state_print() gave, or for NULL gives an empty state. */
SinkState
sink_state_parse(const char *text)
{
	SinkState state = {0};
	char *line = pool_strdup(text);
	char *next;
	const char *version;

	if (text == NULL)
		return state;
	next = split(line, '\n');
	version = split(line, ' ');
	require(strcmp(line, "version") == 0);
	if (strcmp(version, STATE_VERSION) != 0)
		fail(.message = pool_printf("the target's state has format version %.20s, not %s",
									version,
									STATE_VERSION),
			 .hint = "Use the release of filterdecode that wrote it, or a later one.");
	while (strcmp(line = next, "end\n") != 0)
	{
		next = split(line, '\n');
		parse_field(&state, line, split(line, ' '));
	}
	require(state.phase != SINK_NONE && state.slot != NULL && state.options.count > 0);
	return state;
}

/* The text to be stored. */
char *
sink_state_print(const SinkState *state)
{
	StringInfo text = pool_string();

	Assert(state->phase != SINK_NONE);
	appendStringInfo(text,
					 "version %s\nphase %s\nslot %s\nsystem %s\ndatabase %s\ntimeline %s\n"
					 "position %s\n",
					 STATE_VERSION,
					 phase_names[state->phase],
					 state->slot,
					 state->source_system,
					 state->source_database,
					 state->source_timeline,
					 lsn_text(state->position));
	for (int i = 0; i < state->options.count; i += 2)
		appendStringInfo(text,
						 "option %s=%s\n",
						 (const char *) state->options.items[i],
						 (const char *) state->options.items[i + 1]);
	if (state->rotate_size > 0)
		appendStringInfo(text, "rotate-size " INT64_FORMAT "\n", state->rotate_size);
	foreach (const char, notice, state->notices)
		appendStringInfo(text, "notice %s\n", notice);
	appendStringInfoString(text, "end\n");
	return text->data;
}

/*
 * fuzz_events.c
 *		A libFuzzer target for the program's readers of JSON and of event lines.
 *
 * Any bytes must be read or refused within their bounds.  What the server's own
 * parser accepts must be accepted, with the same names and values.
 */
#include "postgres_fe.h"

#include "base/failure.h"
#include "base/json_lexer.h"
#include "sink/line.h"

/* As in json.c. */
#define MAX_DEPTH 32

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Reports a finding, whether or not assertions are on. */
#define require(condition) ((condition) ? (void) 0 : (fprintf(stderr, #condition "\n"), abort()))

/* A copy with a zero byte after it, in an allocation of its own so that ASan sees its ends. */
static char *
copy_of(const Span *input)
{
	char *copy = memcpy(pg_malloc0(input->length + 1), input->data, input->length);

	pool_on_release(free, copy);
	return copy;
}

/* The server's lexer for a text, until the current pool ends. */
static JsonLexContext *
lexer_for(const Span *input)
{
	JsonLexContext *lexer = json_lexer_create(copy_of(input), input->length);

	pool_on_release(json_lexer_free, lexer);
	return lexer;
}

/* Is it JSON to the server, and not nested more deeply than the program reads? */
static bool
must_be_accepted(const Span *input)
{
	JsonLexContext *lexer = lexer_for(input);
	JsonSemAction nothing = {0};
	int depth = 0;

	if (pg_parse_json(lexer_for(input), &nothing) != JSON_SUCCESS)
		return false;
	while (depth <= MAX_DEPTH && json_lex(lexer) == JSON_SUCCESS &&
		   lexer->token_type != JSON_TOKEN_END)
	{
		JsonTokenType type = lexer->token_type;

		depth += type == JSON_TOKEN_OBJECT_START || type == JSON_TOKEN_ARRAY_START;
		depth -= type == JSON_TOKEN_OBJECT_END || type == JSON_TOKEN_ARRAY_END;
	}
	return depth == 0;
}

/* Moves to the next token that is not a comma or a colon. */
static JsonTokenType
next_token(JsonLexContext *lexer)
{
	do
		require(json_lex(lexer) == JSON_SUCCESS);
	while (lexer->token_type == JSON_TOKEN_COMMA || lexer->token_type == JSON_TOKEN_COLON);
	return lexer->token_type;
}

/* Requires a value to be what the lexer comes to next. */
static void
compare(const Json *value, JsonLexContext *lexer)
{
	JsonTokenType type = next_token(lexer);
	Span text = {value->text, value->length};

	require(value->is_null == (type == JSON_TOKEN_NULL));
	if (type == JSON_TOKEN_STRING)
		require(span_equal(text, span_of(lexer->strval->data)));
	else if (type == JSON_TOKEN_OBJECT_START || type == JSON_TOKEN_ARRAY_START)
	{
		foreach_json (item, value)
		{
			if (type == JSON_TOKEN_OBJECT_START)
				require(next_token(lexer) == JSON_TOKEN_STRING &&
						strcmp(item->name, lexer->strval->data) == 0);
			compare(item, lexer);
		}
		type = next_token(lexer);
		require(type == JSON_TOKEN_OBJECT_END || type == JSON_TOKEN_ARRAY_END);
	}
	else if (type != JSON_TOKEN_NULL)
		require(
			span_equal(text,
					   (Span){lexer->token_start, lexer->token_terminator - lexer->token_start}));
}

/* Parses a text as JSON, for attempt(). */
static void
read_json(void *arg)
{
	const Span *input = arg;
	const Json *value = json_parse(copy_of(input), input->length);

	if (must_be_accepted(input))
		compare(value, lexer_for(input));
}

/* Reads a line as a PostgreSQL target does, for attempt(). */
static void
read_event(void *arg)
{
	const Span *input = arg;
	Event event;

	event_parse(&event, copy_of(input), input->length);
	foreach_json (member, event.json)
		(void) name_of_copy(member);
}

/* Reads a line as files and Kafka do, for attempt(). */
static void
read_line(void *arg)
{
	const Span *input = arg;
	Event event;
	Line line;
	Span name;
	Span value;

	event_skim(&event, copy_of(input), input->length);
	line_scan(&line, &event);
	if (line.route.data != NULL)
		(void) span_text(line.route);
	if (line.names.length > 0)
		(void) line_copy(&line);
	while (span_next_member(&line.key, &name, &value) ||
		   span_next_member(&line.rest, &name, &value))
		(void) span_text(value);
}

/* Called by libFuzzer for each input. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Span input = {(const char *) data, size};
	Pool *pool = pool_push();

	require(attempt(read_json, &input) || !must_be_accepted(&input));
	(void) attempt(read_event, &input);
	(void) attempt(read_line, &input);
	pool_pop(pool);
	return 0;
}

/*
 * json.c
 *		JSON text as a tree.
 *
 * This uses the server's lexer, but not its parser, which allocates a copy of
 * every name and value.  Here a string stays where it is in the text.
 */
#include "postgres_fe.h"

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"

#include "base/failure.h"
#include "base/json.h"

/* Nothing that we read is nested nearly as deeply. */
#define MAX_DEPTH 32

static Json *parse_value(JsonLexContext *lexer, int depth);

/* Makes a lexer.  With "unescape" it keeps each string's value. */
static JsonLexContext *
create_lexer(char *text, size_t length, bool unescape)
{
#if PG_VERSION_NUM >= 170000
	return makeJsonLexContextCstringLen(NULL, text, length, PG_UTF8, unescape);
#else
	return makeJsonLexContextCstringLen(text, length, PG_UTF8, unescape);
#endif
}

/* Frees a lexer. */
static void
free_lexer(void *lexer)
{
#if PG_VERSION_NUM >= 170000
	freeJsonLexContext(lexer);
#else
	StringInfo value = ((JsonLexContext *) lexer)->strval;

	if (value != NULL)
		free(value->data);
	free(value);
	free(lexer);
#endif
}

/* Fails unless the text is as it must be.  The message leaves it out, as it can hold a row. */
static inline void
require(bool is_valid)
{
	if (unlikely(!is_valid))
		fail(.message = "the server sent invalid JSON");
}

/* Reads the next token, and returns its type. */
static inline JsonTokenType
next_token(JsonLexContext *lexer)
{
	require(json_lex(lexer) == JSON_SUCCESS);
	return lexer->token_type;
}

/* Overwrites a string token with its value, which is never longer, and returns its length. */
static int
unescape(char *token, int length)
{
	JsonLexContext *lexer = create_lexer(token, length, true);
	bool is_valid = json_lex(lexer) == JSON_SUCCESS;

	length = lexer->strval->len;
	memcpy(token + 1, lexer->strval->data, length);
	free_lexer(lexer);
	require(is_valid);
	return length;
}

/* The value of the string token in hand. */
static inline const char *
take_string(const JsonLexContext *lexer, int *length)
{
	char *token = (char *) lexer->token_start;

	*length = lexer->token_terminator - token - 2;
	if (memchr(token + 1, '\\', *length) != NULL)
		*length = unescape(token, *length + 2);
	token[1 + *length] = '\0';
	return token + 1;
}

/* Reads the members or elements after an opening bracket, and the closing one. */
static Json *
parse_items(JsonLexContext *lexer, JsonTokenType closing, int depth)
{
	Json *first = NULL;

	require(depth < MAX_DEPTH);
	if (next_token(lexer) == closing)
		return NULL;
	for (Json **link = &first;; link = &(*link)->next)
	{
		const char *name = NULL;
		int length;

		if (closing == JSON_TOKEN_OBJECT_END)
		{
			require(lexer->token_type == JSON_TOKEN_STRING);
			name = take_string(lexer, &length);
			require(next_token(lexer) == JSON_TOKEN_COLON);
			next_token(lexer);
		}
		*link = parse_value(lexer, depth);
		(*link)->name = name;
		if (next_token(lexer) == closing)
			return first;
		require(lexer->token_type == JSON_TOKEN_COMMA);
		next_token(lexer);
	}
}

/* Reads the value that starts with the token in hand. */
static Json *
parse_value(JsonLexContext *lexer, int depth)
{
	Json *value = pool_alloc_in(current_pool, sizeof(Json));

	*value = (Json){0};
	switch (lexer->token_type)
	{
		case JSON_TOKEN_STRING:
			value->text = take_string(lexer, &value->length);
			break;
		case JSON_TOKEN_NUMBER:
		case JSON_TOKEN_TRUE:
		case JSON_TOKEN_FALSE:
			value->length = lexer->token_terminator - lexer->token_start;
			value->text = memcpy(pool_alloc(value->length + 1), lexer->token_start, value->length);
			break;
		case JSON_TOKEN_OBJECT_START:
			value->first = parse_items(lexer, JSON_TOKEN_OBJECT_END, depth + 1);
			break;
		case JSON_TOKEN_ARRAY_START:
			value->first = parse_items(lexer, JSON_TOKEN_ARRAY_END, depth + 1);
			break;
		default:
			require(lexer->token_type == JSON_TOKEN_NULL);
			value->is_null = true;
	}
	return value;
}

/* Parses a text, which is overwritten and must last as long as the result. */
const Json *
json_parse(char *text, size_t length)
{
	JsonLexContext *lexer = create_lexer(text, length, false);
	Json *value;

	pool_on_release(free_lexer, lexer);
	next_token(lexer);
	value = parse_value(lexer, 0);
	require(next_token(lexer) == JSON_TOKEN_END);
	return value;
}

/* Parses a copy of a text; NULL stays NULL. */
const Json *
json_parse_copy(const char *text)
{
	return text ? json_parse(pool_strdup(text), strlen(text)) : NULL;
}

/* An object's member, or NULL if that is missing or null, or there is no object. */
const Json *
json_member(const Json *object, const char *name)
{
	foreach_json (member, object)
		if (strcmp(member->name, name) == 0)
			return member->is_null ? NULL : member;
	return NULL;
}

/* Likewise, the member's text. */
const char *
json_text(const Json *object, const char *name)
{
	const Json *member = json_member(object, name);

	return member ? member->text : NULL;
}

/* Does the object have that member, with the value true? */
bool
json_is_true(const Json *object, const char *name)
{
	return text_equal(json_text(object, name), "true");
}

/* The elements of an array of strings, or none if there is no array. */
List
json_texts(const Json *array)
{
	List texts = {0};

	foreach_json (element, array)
		list_append(&texts, element->text);
	return texts;
}

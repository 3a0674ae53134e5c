/*
 * json.c
 *		JSON text as a tree.
 *
 * Every row passes through here, and the server's parser would take half of the
 * program's time: it looks at each byte, and copies every name and value.  Here a
 * string stays where it is, and only one with unusual escapes goes to that lexer.
 */
#include "postgres_fe.h"

#include "base/failure.h"
#include "base/json.h"
#include "base/json_lexer.h"

/* Nothing that we read is nested nearly as deeply. */
#define MAX_DEPTH 32

/* Each function takes the place where something begins, and returns the place after it. */
static char *parse_value(char *cursor, Json *value, int depth);

/* Fails unless the text is as it must be.  The message leaves it out, as it can hold a row. */
static inline void
require(bool is_valid)
{
	if (unlikely(!is_valid))
		fail(.message = "the server sent invalid JSON");
}

/* Skips white space, which the plugin never writes. */
static inline char *
skip_space(char *cursor)
{
	return unlikely((unsigned char) *cursor <= ' ') ? cursor + strspn(cursor, " \t\r\n") : cursor;
}

/* Has the server's lexer decode the rest of a string, from an escape on, and appends that. */
static char *
decode_rest(char *cursor, char **end)
{
	char *opening = cursor - 1;
	char saved = *opening;
	JsonLexContext *lexer;
	bool is_valid;

	while (*(cursor += strcspn(cursor, "\"\\")) == '\\' && cursor[1] != '\0')
		cursor += 2;
	require(*cursor++ == '"');
	*opening = '"';
	lexer = json_lexer_create(opening, cursor - opening);
	is_valid = json_lex(lexer) == JSON_SUCCESS;
	*opening = saved;
	memcpy(*end, lexer->strval->data, lexer->strval->len);
	*end += lexer->strval->len;
	json_lexer_free(lexer);
	require(is_valid);
	return cursor;
}

/* Reads a string, and overwrites it with its value, which is never longer. */
static inline char *
parse_string(char *cursor, Json *value)
{
	char *end;

	value->text = ++cursor;
	end = cursor += strcspn(cursor, "\"\\");
	while (cursor[0] == '\\' && (cursor[1] == '"' || cursor[1] == '\\'))
	{
		size_t length = 1 + strcspn(cursor + 2, "\"\\");

		memmove(end, cursor + 1, length);
		end += length;
		cursor += 1 + length;
	}
	cursor = *cursor == '"' ? cursor + 1 : decode_rest(cursor, &end);
	*end = '\0';
	value->length = end - value->text;
	return cursor;
}

/* Reads a number, true, false or null. */
static char *
parse_word(char *cursor, Json *value)
{
	if ((value->is_null = strncmp(cursor, "null", 4) == 0))
		return cursor + 4;
	value->length = strspn(cursor, "0123456789+-.Etruefals");
	require(value->length > 0);
	value->text = memcpy(pool_alloc(value->length + 1), cursor, value->length);
	return cursor + value->length;
}

/* Reads an object or an array. */
static char *
parse_items(char *cursor, Json *container, int depth)
{
	char closing = *cursor == '{' ? '}' : ']';
	Pool *pool = current_pool;

	require(depth < MAX_DEPTH);
	if (*(cursor = skip_space(cursor + 1)) == closing)
		return cursor + 1;
	for (Json **link = &container->first;; link = &(*link)->next)
	{
		Json name = {.text = ""};

		if (closing == '}')
		{
			require(*cursor == '"');
			cursor = skip_space(parse_string(cursor, &name));
			require(*cursor++ == ':');
		}
		*link = pool_alloc_in(pool, sizeof(Json));
		**link = (Json){.name = name.text};
		cursor = parse_value(cursor, *link, depth + 1);
		if (*cursor == closing)
			return cursor + 1;
		require(*cursor == ',');
		cursor = skip_space(cursor + 1);
	}
}

/* Reads any value, and the white space around it. */
static inline char *
parse_value(char *cursor, Json *value, int depth)
{
	if (*(cursor = skip_space(cursor)) == '"')
		cursor = parse_string(cursor, value);
	else if (*cursor == '{' || *cursor == '[')
		cursor = parse_items(cursor, value, depth);
	else
		cursor = parse_word(cursor, value);
	return skip_space(cursor);
}

/*
 * Parses a text, which is overwritten with the byte after it and must last as long as the
 * result.
 */
const Json *
json_parse(char *text, size_t length)
{
	Json *value = pool_alloc(sizeof(Json));

	text[length] = '\0';
	require(parse_value(text, value, 0) == text + length);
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

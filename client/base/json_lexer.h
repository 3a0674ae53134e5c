/*
 * json_lexer.h
 *		The server's JSON lexer, alike in all versions.
 */
#ifndef FILTERDECODE_CLIENT_JSON_LEXER_H
#define FILTERDECODE_CLIENT_JSON_LEXER_H

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"

/* Makes a lexer for a text in UTF-8, which also undoes the escapes in strings. */
static inline JsonLexContext *
json_lexer_create(char *text, size_t length)
{
#if PG_VERSION_NUM >= 170000
	return makeJsonLexContextCstringLen(NULL, text, length, PG_UTF8, true);
#else
	return makeJsonLexContextCstringLen(text, (int) length, PG_UTF8, true);
#endif
}

/* Frees a lexer.  It can be given to pool_on_release(). */
static inline void
json_lexer_free(void *arg)
{
	JsonLexContext *lexer = arg;

#if PG_VERSION_NUM >= 170000
	freeJsonLexContext(lexer);
#else
	free(lexer->strval->data);
	free(lexer->strval);
	free(lexer);
#endif
}

#endif

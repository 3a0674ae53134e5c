/*
 * expr_literal.h
 *		Reads the string literals of a rule's text.
 */
#ifndef FILTERDECODE_EXPR_LITERAL_H
#define FILTERDECODE_EXPR_LITERAL_H

#include "parser/parse_node.h"

#include "base/options.h"

/* How a text's literals are read, and how the reader's own SQL would read them. */
typedef struct LiteralSettings
{
	pg_tz *time_zone;
	pg_tz *session_zone; /* NULL unless a difference deserves a warning */
	int session_date_order;
} LiteralSettings;

extern LiteralSettings expr_literal_settings(const Options *options);
extern Node *expr_literal_coerce(ParseState *pstate, const LiteralSettings *settings,
								 Const *literal, Oid type, int32 typmod, CoercionContext coercion);

#endif

/*
 * json_string.h
 *		Writes text as a JSON string.
 */
#ifndef FILTERDECODE_JSON_STRING_H
#define FILTERDECODE_JSON_STRING_H

#include "format/writer.h"

extern void json_write_string(StringInfo out, const char *text, size_t length);

static inline void
json_write_cstring(StringInfo out, const char *text)
{
	json_write_string(out, text, strlen(text));
}

#endif

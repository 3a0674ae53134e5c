/*
 * json_document.h
 *		Writes json and jsonb values compactly.
 */
#ifndef FILTERDECODE_JSON_DOCUMENT_H
#define FILTERDECODE_JSON_DOCUMENT_H

#include "format/writer.h"

extern void json_write_json(StringInfo out, const char *text, size_t length);
extern void json_write_jsonb(StringInfo out, const char *data, size_t length, bool spaced);

#endif

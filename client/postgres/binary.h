/*
 * binary.h
 *		Turns the text of common types into COPY's binary format.
 */
#ifndef FILTERDECODE_BINARY_H
#define FILTERDECODE_BINARY_H

#include "base/pool.h"

/* Appends a value's binary form.  Returns false for a text that it is not sure of. */
typedef bool (*Encoder)(StringInfo data, const char *text, int length);

extern Encoder binary_find_encoder(const char *type);
extern void binary_begin(StringInfo data);
extern void binary_begin_row(StringInfo data, int columns);
extern bool binary_append_value(StringInfo data, Encoder encoder, const char *text, int length);
extern void binary_end(StringInfo data);

#endif

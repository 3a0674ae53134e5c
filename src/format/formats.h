/*
 * formats.h
 *		The formats that a consumer can choose from.
 */
#ifndef FILTERDECODE_FORMATS_H
#define FILTERDECODE_FORMATS_H

#include "format/format.h"

extern const Format debezium_format;
extern const Format debezium_framed_format;
extern const Format json_format;
extern const Format pgoutput_format;
extern const Format wal2json_format;

/* The first is the default. */
static const Format *const formats[] = {&json_format,
										&pgoutput_format,
										&wal2json_format,
										&debezium_format,
										&debezium_framed_format};

#define NUM_FORMATS ((int) lengthof(formats))

#endif

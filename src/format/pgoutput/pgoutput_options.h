/*
 * pgoutput_options.h
 *		The options that choose a version and the features of the protocol.
 */
#ifndef FILTERDECODE_PGOUTPUT_OPTIONS_H
#define FILTERDECODE_PGOUTPUT_OPTIONS_H

#include "base/option_spec.h"

typedef enum StreamingMode
{
	STREAMING_OFF,
	STREAMING_ON,
	STREAMING_PARALLEL, /* the client applies blocks as they arrive */
} StreamingMode;

typedef struct PgoutputOptions
{
	int version;
	bool binary;
	StreamingMode streaming;
	bool two_phase;
} PgoutputOptions;

extern const OptionSpec pgoutput_option_specs[];

extern void pgoutput_options_check(const PgoutputOptions *options);

#endif

/*
 * pgoutput_options.h
 *		The options that choose a version and the features of the protocol.
 */
#ifndef FILTERDECODE_PGOUTPUT_OPTIONS_H
#define FILTERDECODE_PGOUTPUT_OPTIONS_H

#include "nodes/pg_list.h"

typedef struct Protocol
{
	bool binary;
	bool streaming;
	bool parallel;
	bool two_phase;
} Protocol;

extern const char *const pgoutput_option_names[];

extern Protocol pgoutput_options_parse(List *options);

#endif

/*
 * option_parser.h
 *		Parses the consumer's options, and the settings that supply their defaults.
 */
#ifndef FILTERDECODE_OPTION_PARSER_H
#define FILTERDECODE_OPTION_PARSER_H

#include "base/options.h"

extern void options_define_settings(void);
extern Options *options_parse(List *given, const char *plugin);
extern Options *options_parse_feed(List *given, const Options *reader);
extern Options *options_of_feed_reader(const char *feed);
extern void options_copy_feed_only(Options *to, const Options *from);

#endif

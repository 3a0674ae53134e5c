/*
 * feed.h
 *		The rule that a copy follows.
 */
#ifndef FILTERDECODE_CLIENT_FEED_H
#define FILTERDECODE_CLIENT_FEED_H

#include "source/source.h"

extern const char *option_value(List options, const char *name);
extern void feed_use_options(Source *source, List options);
extern bool feed_check(const Source *source, bool show_all);
extern bool feed_has_upserts(const Source *source);

#endif

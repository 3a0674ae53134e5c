/*
 * feed.h
 *		The rule that a copy follows, which the source keeps as a feed.
 */
#ifndef FILTERDECODE_CLIENT_FEED_H
#define FILTERDECODE_CLIENT_FEED_H

#include "source/source.h"

extern void feed_use(Source *source, const char *slot);
extern bool feed_exists(const Source *source, List options);
extern const char *feed_option(const Source *source, const char *name);
extern void feed_set(const Source *source, List options);
extern void feed_drop(const Source *source);
extern bool feed_check(const Source *source, bool show_all);
extern bool feed_has_upserts(const Source *source);

#endif

/*
 * feed_guard.h
 *		Keeps a slot from being left without its feed.
 */
#ifndef FILTERDECODE_FEED_GUARD_H
#define FILTERDECODE_FEED_GUARD_H

extern void feed_guard_check_slot(const char *name);
extern void feed_guard_refuse_if_in_use(const char *name);

#endif

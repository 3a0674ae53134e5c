/*
 * time_zone.h
 *		The time zone in which rules are evaluated.
 */
#ifndef FILTERDECODE_TIME_ZONE_H
#define FILTERDECODE_TIME_ZONE_H

#include "pgtime.h"

extern pg_tz *time_zone_parse(const char *name);
extern pg_tz *time_zone_utc(void);
extern void time_zone_note_session(void);
extern pg_tz *time_zone_of_session(void);
extern int date_order_of_session(void);
extern pg_tz *time_zone_enter(pg_tz *zone);
extern void time_zone_leave(pg_tz *previous);
extern void time_zone_warn_unspecified(pg_tz *session_zone);

#endif

/*
 * time_zone.h
 *		The time zone in which rules are evaluated.
 */
#ifndef FILTERDECODE_TIME_ZONE_H
#define FILTERDECODE_TIME_ZONE_H

#include "pgtime.h"

extern pg_tz *time_zone_parse(const char *name);

#endif

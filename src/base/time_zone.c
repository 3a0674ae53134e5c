/*
 * time_zone.c
 *		The time zone in which rules are evaluated.
 */
#include "postgres.h"

#include "base/closest_match.h"
#include "base/time_zone.h"

/* Looks up the value of option "time-zone".  The result lasts as long as the process. */
pg_tz *
time_zone_parse(const char *name)
{
	pg_tz *zone = pg_tzset(name);

	if (zone == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"%s\": \"%s\"", "time-zone", name_excerpt(name)),
				errhint("Use a name from pg_timezone_names, such as \"Europe/Berlin\"."));
	return zone;
}

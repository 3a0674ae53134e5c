/*
 * time_zone.c
 *		The time zone in which rules are evaluated.
 *
 * A rule must give the same result to every reader, so it uses the zone of
 * option "time-zone" and the "Default" set of abbreviations, whatever TimeZone
 * and timezone_abbreviations say in the session.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datetime.h"
#include "utils/guc.h"
#include "utils/tzparser.h"

#include "base/closest_match.h"
#include "base/compat.h"
#include "base/time_zone.h"

/* The reader's own settings as its stream started, and whether it has been warned of them. */
static pg_tz *reader_zone;
static int reader_date_order = DATEORDER_MDY;
static bool warned;

/*
 * Looks up the value of option "time-zone".  The result lasts as long as the
 * process.  We go through the setting so that the option reads as TimeZone does:
 * to pg_tzset() alone, "+2" lies west of Greenwich.
 */
pg_tz *
time_zone_parse(const char *name)
{
	int nest_level = NewGUCNestLevel();
	pg_tz *zone = NULL;

	if (set_config_option(
			"TimeZone", name, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, DEBUG5, false) > 0)
		zone = session_timezone;
	AtEOXact_GUC(false, nest_level);

	if (zone == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"%s\": \"%s\"", "time-zone", name_excerpt(name)),
				errhint("Use a name from pg_timezone_names, such as \"Europe/Berlin\"."));
	return zone;
}

/* Returns the zone that applies without option "time-zone". */
pg_tz *
time_zone_utc(void)
{
	static pg_tz *utc;

	if (utc == NULL)
		utc = pg_tzset("UTC");
	if (utc == NULL)
		utc = pg_tzset_offset(0);
	return utc;
}

/* Is the zone's offset always zero? */
static bool
is_utc(const pg_tz *zone)
{
	long offset;

	return pg_get_timezone_offset(zone, &offset) && offset == 0;
}

/*
 * Notes the reader's settings, so call it before any are fixed, and lets the new
 * stream get its warning.  A process runs one stream at a time.
 */
void
time_zone_note_session(void)
{
	reader_zone = is_utc(session_timezone) ? NULL : session_timezone;
	reader_date_order = DateOrder;
	warned = false;
}

/* Returns the zone in which the reader's own SQL runs, or NULL if that is UTC. */
pg_tz *
time_zone_of_session(void)
{
	return reader_zone;
}

/* Returns the order of day and month in the reader's own SQL. */
int
date_order_of_session(void)
{
	return reader_date_order;
}

/* Returns the record of timezone_abbreviations, whose "extra" is the table in use. */
static struct config_string *
abbreviations_setting(void)
{
	static struct config_generic *setting;

	if (unlikely(setting == NULL))
	{
		int count;
		struct config_generic **all = compat_all_settings(&count);

		for (int i = 0; i < count; i++)
			if (strcmp(all[i]->name, "timezone_abbreviations") == 0)
				setting = all[i];
	}
	Assert(setting != NULL && setting->vartype == PGC_STRING);
	return (struct config_string *) setting;
}

/* Returns the "Default" abbreviations, reading their file at most once. */
static TimeZoneAbbrevTable *
default_abbreviations(void)
{
	static TimeZoneAbbrevTable *loaded;
	struct config_string *setting = abbreviations_setting();

	if (strcmp(*setting->variable, "Default") == 0)
		return setting->gen.extra;
	if (loaded == NULL)
		loaded = load_tzoffsets("Default");
	if (loaded == NULL)
		ereport(ERROR,
				errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("could not load the default time zone abbreviations"));
	return loaded;
}

/*
 * Switches to a zone and to the default abbreviations, and returns the argument
 * for time_zone_leave(), which must follow even after an error.
 *
 * This bypasses the GUC machinery, which would read a file for each row.
 * Installing a table also empties the server's cache of abbreviations, which
 * from PostgreSQL 18 holds meanings that depend on the zone.
 */
pg_tz *
time_zone_enter(pg_tz *zone)
{
	pg_tz *previous = session_timezone;

	InstallTimeZoneAbbrevs(default_abbreviations());
	session_timezone = zone;
	return previous;
}

/* Undoes time_zone_enter(). */
void
time_zone_leave(pg_tz *previous)
{
	session_timezone = previous;
	InstallTimeZoneAbbrevs(abbreviations_setting()->gen.extra);
}

/* Warns, once for each stream, that a rule means something else in the reader's own SQL. */
void
time_zone_warn_unspecified(pg_tz *session_zone)
{
	const char *name = pg_get_timezone_name(session_zone);

	if (warned)
		return;
	warned = true;
	ereport(WARNING,
			errmsg("rule is evaluated in time zone UTC because option \"time-zone\" is not set"),
			errdetail("The rule depends on the time zone, and SQL in this session uses \"%s\".",
					  name),
			errhint("Set option \"time-zone\" to \"%s\", or to \"UTC\" to keep this behavior.",
					name));
}

/*
 * fixed_gucs.c
 *		Makes results independent of the connection's settings.
 *
 * The settings cannot be fixed once for a session: it may be a user's SQL
 * connection, and the formats that stand in for other plugins print values as
 * the connection asks while masks must not depend on it.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/xml.h"

#include "base/fixed_gucs.h"

/*
 * Fixes the settings that printing and evaluation read, and saves their values.
 * This is cheap enough for every row because it bypasses the GUC machinery, so
 * the caller must call fixed_gucs_restore(), also after an error.  Notices are
 * silenced, since a function's notice may quote its argument.
 */
void
fixed_gucs_assign(OutputGucs *saved)
{
	static OutputGucs fixed = {
		.date_style = USE_ISO_DATES,
		.date_order = DATEORDER_MDY,
		.interval_style = INTSTYLE_POSTGRES,
		.float_digits = 1,
		.bytea_output = BYTEA_OUTPUT_HEX,
		.xml_option = XMLOPTION_CONTENT,
		.client_messages = ERROR,
		.log_messages = ERROR,
		.array_nulls = true,
	};

	if (unlikely(fixed.timezone == NULL))
		fixed.timezone = pg_tzset_offset(0);

	*saved = (OutputGucs){
		.timezone = session_timezone,
		.date_style = DateStyle,
		.date_order = DateOrder,
		.interval_style = IntervalStyle,
		.float_digits = extra_float_digits,
		.bytea_output = bytea_output,
		.xml_option = xmloption,
		.client_messages = client_min_messages,
		.log_messages = log_min_messages,
		.quote_all = quote_all_identifiers,
		.array_nulls = Array_nulls,
	};
	fixed_gucs_restore(&fixed);
}

/* Assigns the variables that fixed_gucs_assign() saved. */
void
fixed_gucs_restore(const OutputGucs *saved)
{
	session_timezone = saved->timezone;
	DateStyle = saved->date_style;
	DateOrder = saved->date_order;
	IntervalStyle = saved->interval_style;
	extra_float_digits = saved->float_digits;
	bytea_output = saved->bytea_output;
	xmloption = saved->xml_option;
	client_min_messages = saved->client_messages;
	log_min_messages = saved->log_messages;
	quote_all_identifiers = saved->quote_all;
	Array_nulls = saved->array_nulls;
}

/*
 * Fixes all settings that parsing a rule, or printing a name or an amount of
 * money, depends on, and returns the argument for fixed_gucs_pop().  This is
 * slower than fixed_gucs_assign(), but an abort undoes it.
 *
 * It also sets a snapshot, which a walsender lacks, and without which running
 * a built-in SQL function such as round(1.5) would crash.
 */
int
fixed_gucs_push(void)
{
	static const char *const fixed[][2] = {
		{"search_path", "pg_catalog, public, filterdecode, pg_temp"},
		{"TimeZone", "UTC"},
		{"timezone_abbreviations", "Default"},
		{"DateStyle", "ISO, MDY"},
		{"IntervalStyle", "postgres"},
		{"extra_float_digits", "1"},
		{"bytea_output", "hex"},
		{"lc_monetary", "C"},
		{"xmloption", "content"},
		{"array_nulls", "on"},
		{"standard_conforming_strings", "on"},
		{"transform_null_equals", "off"},
		{"quote_all_identifiers", "off"},
	};
	int nest_level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(fixed); i++)
		if (strcmp(GetConfigOption(fixed[i][0], false, false), fixed[i][1]) != 0)
			(void) set_config_option(fixed[i][0],
									 fixed[i][1],
									 PGC_USERSET,
									 PGC_S_SESSION,
									 GUC_ACTION_SAVE,
									 true,
									 0,
									 false);
	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot()
										   : GetCatalogSnapshot(ProcedureRelationId));
	return nest_level;
}

/* Likewise, for SQL that another session is to run: only names in pg_catalog lack their schema. */
int
fixed_gucs_push_qualifying(void)
{
	int nest_level = fixed_gucs_push();

	(void) set_config_option("search_path",
							 "pg_catalog, pg_temp",
							 PGC_USERSET,
							 PGC_S_SESSION,
							 GUC_ACTION_SAVE,
							 true,
							 0,
							 false);
	return nest_level;
}

/* Undoes fixed_gucs_push(), and any setting that was saved since. */
void
fixed_gucs_pop(int nest_level)
{
	Assert(ActiveSnapshotSet());
	PopActiveSnapshot();
	AtEOXact_GUC(false, nest_level);
}

/*
 * feed.c
 *		The rule that a copy follows.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/quote.h"
#include "source/feed.h"

/* The value of an option in a list of names and values, or NULL. */
const char *
option_value(List options, const char *name)
{
	for (int i = 0; i < options.count; i += 2)
		if (strcmp(options.items[i], name) == 0)
			return options.items[i + 1];
	return NULL;
}

/* Makes these options the rule. */
void
feed_use_options(Source *source, List options)
{
	source->rule = source->options = options;
}

/* Can the stream delete a row that the copy never had? */
bool
feed_has_upserts(const Source *source)
{
	const char *value = option_value(source->rule, "upsert");

	return value != NULL && db_is_true(source->db, "SELECT $1::boolean", value);
}

/* What a row of check() is about. */
static const char *
subject(const PGresult *reports, int row)
{
	const char *relation = db_field(reports, row, "relation");
	const char *view = db_field(reports, row, "view");

	return view ? pool_printf("%s (on %s)", view, relation) : relation;
}

/* Prints a row of check() in full, as a result. */
static void
print_report(const PGresult *reports, int row)
{
	static const char *const fields[] = {"columns", "key", "filter", "problem", "fix"};

	printf("%s: %s\n", subject(reports, row), db_field(reports, row, "status"));
	for (size_t i = 0; i < lengthof(fields); i++)
		if (db_field(reports, row, fields[i]) != NULL)
			printf("  %-8s %s\n", pool_printf("%s:", fields[i]), db_field(reports, row, fields[i]));
}

/* Logs a row of check() that is not "ok". */
static void
log_report(const PGresult *reports, int row, enum pg_log_level level)
{
	const char *fix = db_field(reports, row, "fix");

	pg_log_generic(level,
				   PG_LOG_PRIMARY,
				   "%s: %s",
				   subject(reports, row),
				   db_field(reports, row, "problem"));
	if (fix != NULL)
		pg_log_generic(level, PG_LOG_HINT, "Run this on the source:\n%s", fix);
}

/* Runs check(), and shows all its rows or only the problems.  Returns false if one is an error. */
bool
feed_check(const Source *source, bool show_all)
{
	PGresult *reports;
	bool passed = true;

	db_exec(source->db, "SET client_min_messages = warning");
	reports =
		db_query(source->db,
				 "SELECT relation, view, array_to_string(columns, ', ') AS columns,"
				 " array_to_string(key, ', ') AS key, row_filter AS filter, status, problem, fix"
				 " FROM filterdecode.check(VARIADIC $1::text[])",
				 array_text(source->options));
	db_exec(source->db, "SET client_min_messages = error");

	for (int row = 0; row < PQntuples(reports); row++)
	{
		const char *status = db_field(reports, row, "status");
		bool is_error = strcmp(status, "error") == 0;

		if (show_all)
			print_report(reports, row);
		else if (strcmp(status, "ok") != 0)
			log_report(reports, row, is_error ? PG_LOG_ERROR : PG_LOG_WARNING);
		passed &= !is_error;
	}
	return passed;
}

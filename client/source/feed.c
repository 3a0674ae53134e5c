/*
 * feed.c
 *		The rule that a copy follows, which the source keeps as a feed.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/queries.h"
#include "base/quote.h"
#include "source/feed.h"

/* Names the source's slot, and has all that reads the source go by the feed of that name. */
void
feed_use(Source *source, const char *slot)
{
	source->slot = slot;
	source->options = (List){0};
	list_append(&source->options, "feed");
	list_append(&source->options, slot);
}

/* Does the source have the feed, and if options are given exactly those? */
bool
feed_exists(const Source *source, List options)
{
	return db_value(source->db, "SELECT to_regclass('filterdecode.feeds')") != NULL &&
		   db_is_true(
			   source->db,
			   "SELECT $2::text[] IN (options, '{}') FROM filterdecode.feeds WHERE name = $1",
			   source->slot,
			   array_text(options));
}

/* The present value of one of the feed's options, or NULL.  SQL can change it at any time. */
const char *
feed_option(const Source *source, const char *name)
{
	return db_value(source->db,
					"SELECT options[i + 1] FROM filterdecode.feeds,"
					" generate_series(1, cardinality(options), 2) AS i"
					" WHERE name = $1 AND translate(lower(options[i]), '_', '-') = $2",
					source->slot,
					name);
}

/* Can the stream delete a row that the copy never had? */
bool
feed_has_upserts(const Source *source)
{
	const char *value = feed_option(source, "upsert");

	return value != NULL && db_is_true(source->db, "SELECT $1::boolean", value);
}

/* Stores the feed, in the source's open transaction. */
void
feed_set(const Source *source, List options)
{
	if (source_is_standby(source))
		fail(.message = "the source is a standby, and cannot store the rule",
			 .hint =
				 "Call filterdecode.set_feed() on the primary. Then give that feed's name with --slot, and no -o.");
	db_exec(source->db, "SET LOCAL client_min_messages = warning");
	db_query(source->db,
			 "SELECT filterdecode.set_feed($1, VARIADIC $2::text[])",
			 source->slot,
			 array_text(options));
}

/* Drops the slot and then the feed, each if there is one. */
void
feed_drop(const Source *source)
{
	source_drop_slot(source);
	if (!feed_exists(source, (List){0}))
		return;
	if (source_is_standby(source))
		pg_log_warning("feed \"%s\" is left, as only the primary can drop it", source->slot);
	else
		db_query(source->db, "SELECT filterdecode.drop_feed($1)", source->slot);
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

/* Logs a row of check() that is not "ok", once for all tables that have the same to say. */
static void
log_report(const PGresult *reports, int row, enum pg_log_level level)
{
	const char *fix = db_field(reports, row, "fix");
	const char *others = db_field(reports, row, "others");

	if (!db_field_is_true(reports, row, "is_first"))
		return;
	pg_log_generic(level,
				   PG_LOG_PRIMARY,
				   "%s%s: %s",
				   subject(reports, row),
				   others ? pool_printf(" and %s more", others) : "",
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
	reports = db_query(source->db, check_sql, array_text(source->options));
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

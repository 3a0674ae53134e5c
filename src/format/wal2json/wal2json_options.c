/*
 * wal2json_options.c
 *		The options of wal2json 2.6.
 *
 * As there, any option may be repeated or come without a value.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "base/action.h"
#include "base/options.h"
#include "format/wal2json/wal2json_lists.h"
#include "format/wal2json/wal2json_options.h"

#define NEWEST_VERSION 2

/* Reads format-version.  A bare name means the newest. */
static void
read_version(const char *name, const char *value, void *field)
{
	int version = NEWEST_VERSION;

	if (value != NULL && !parse_int(value, &version, 0, NULL))
		option_reject_value(ERRCODE_INVALID_PARAMETER_VALUE, name, value, "Use 1 or 2.");
	if (version < 1 || version > NEWEST_VERSION)
		option_reject_value(ERRCODE_FEATURE_NOT_SUPPORTED, name, value, "Use 1 or 2.");
	*(int *) field = version;
}

/* Reads a list of actions, which may be empty.  A bare name changes nothing. */
static void
read_actions(const char *name, const char *value, void *field)
{
	int actions = 0;
	ListCell *cell;

	if (value == NULL)
		return;
	foreach (cell, wal2json_parse_words(name, value))
	{
		int action = 0;

		while (action < NUM_ACTIONS && pg_strcasecmp(lfirst(cell), action_names[action]) != 0)
			action++;
		if (action == NUM_ACTIONS)
			option_reject_value(ERRCODE_INVALID_PARAMETER_VALUE,
								name,
								lfirst(cell),
								"Choose from \"insert\", \"update\", \"delete\" and \"truncate\".");
		actions |= ACTION_BIT(action);
	}
	*(int *) field = actions;
}

/* Reads a list of tables in place of the earlier one.  A bare name empties it. */
static void
replace_tables(const char *name, const char *value, void *field)
{
	*(List **) field = value ? wal2json_parse_tables(name, value) : NIL;
}

/* Adds to a list of tables.  A bare name empties it. */
static void
append_tables(const char *name, const char *value, void *field)
{
	List **tables = field;

	*tables = value ? list_concat(*tables, wal2json_parse_tables(name, value)) : NIL;
}

/* Adds to a list of message prefixes.  A bare name empties it. */
static void
append_prefixes(const char *name, const char *value, void *field)
{
	List **prefixes = field;

	*prefixes = value ? list_concat(*prefixes, wal2json_parse_words(name, value)) : NIL;
}

/*
 * Adds to a list of origin numbers.  A bare name empties it.  As in wal2json, a
 * word that is not such a number is tolerated, and matches nothing.
 */
static void
append_origins(const char *name, const char *value, void *field)
{
	List **origins = field;
	ListCell *cell;

	if (value == NULL)
	{
		*origins = NIL;
		return;
	}
	foreach (cell, wal2json_parse_words(name, value))
	{
		long origin = strtol(lfirst(cell), NULL, 10);

		if (origin > 0 && origin <= PG_UINT16_MAX)
			*origins = lappend_int(*origins, (int) origin);
	}
}

/* Rejects an option that wal2json once had, with the SQLSTATE that it gives now. */
static void
reject_withdrawn_option(const char *name, const char *value, void *field)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_NAME),
			errmsg("option \"%s\" is no longer supported", name),
			errhint("Leave it out; under REPLICA IDENTITY FULL the old row has every value."));
}

/* clang-format off */
#define OWN_FIELD(field) \
	.repeatable = true, .format_specific = true, .offset = offsetof(Wal2jsonOptions, field)
#define BOOLEAN(name_, field) .name = (name_), .type = OPTION_BOOLEAN, OWN_FIELD(field)
#define CUSTOM(name_, field, read_) \
	.name = (name_), .type = OPTION_CUSTOM, .read = (read_), OWN_FIELD(field)

const OptionSpec wal2json_option_specs[] = {
	{CUSTOM("format-version", version, read_version), .default_value = "1"},
	{BOOLEAN("include-transaction", include_transaction), .default_value = "on"},
	{BOOLEAN("include-xids", include_xids)},
	{BOOLEAN("include-timestamp", include_timestamp)},
	{BOOLEAN("include-origin", include_origin)},
	{BOOLEAN("include-lsn", include_lsn)},
	{BOOLEAN("include-schemas", include_schemas), .default_value = "on"},
	{BOOLEAN("include-types", include_types), .default_value = "on"},
	{BOOLEAN("include-type-oids", include_type_oids)},
	{BOOLEAN("include-typmod", include_typmod), .default_value = "on"},
	{BOOLEAN("include-domain-data-type", include_domain_data_type)},
	{BOOLEAN("include-column-positions", include_column_positions)},
	{BOOLEAN("include-not-null", include_not_null)},
	{BOOLEAN("include-default", include_default)},
	{BOOLEAN("include-pk", include_pk)},
	{BOOLEAN("numeric-data-types-as-string", numbers_as_strings)},
	{BOOLEAN("pretty-print", pretty_print)},
	{BOOLEAN("write-in-chunks", write_in_chunks)},
	{CUSTOM("add-tables", add_tables, replace_tables), .default_value = "*.*"},
	{CUSTOM("filter-tables", filter_tables, append_tables)},
	{CUSTOM("add-msg-prefixes", add_prefixes, append_prefixes)},
	{CUSTOM("filter-msg-prefixes", filter_prefixes, append_prefixes)},
	{CUSTOM("filter-origins", filter_origins, append_origins)},
	{.name = "include-unchanged-toast", .type = OPTION_CUSTOM, .read = reject_withdrawn_option},

	/* These are common options, to which wal2json gives another default or syntax. */
	{.name = "messages", .type = OPTION_BOOLEAN, .offset = offsetof(Options, messages),
	 .repeatable = true, .default_value = "on"},
	{.name = "actions", .type = OPTION_CUSTOM, .offset = offsetof(Options, actions),
	 .repeatable = true, .read = read_actions},
	{NULL},
};
/* clang-format on */

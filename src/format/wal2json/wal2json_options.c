/*
 * wal2json_options.c
 *		The options of wal2json 2.6.
 *
 * As there, any option may be repeated or come without a value.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/guc.h"

#include "base/action.h"
#include "format/wal2json/wal2json_lists.h"
#include "format/wal2json/wal2json_options.h"

#define NEWEST_VERSION 2

/* "value" is NULL if the option came without one. */
typedef void (*OptionReader)(const char *name, const char *value, void *field);

static void
refuse_value(int sqlstate, const char *name, const char *value, const char *hint)
{
	ereport(ERROR,
			errcode(sqlstate),
			errmsg("invalid value for option \"%s\": \"%s\"", name, value),
			errhint("%s", hint));
}

static void
read_boolean(const char *name, const char *value, void *field)
{
	*(bool *) field = options_boolean(name, value);
}

static void
read_version(const char *name, const char *value, void *field)
{
	int version = NEWEST_VERSION;

	if (value != NULL && !parse_int(value, &version, 0, NULL))
		refuse_value(ERRCODE_INVALID_PARAMETER_VALUE, name, value, "Use 1 or 2.");
	if (version < 1 || version > NEWEST_VERSION)
		refuse_value(ERRCODE_FEATURE_NOT_SUPPORTED, name, value, "Use 1 or 2.");
	*(int *) field = version;
}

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
			refuse_value(ERRCODE_INVALID_PARAMETER_VALUE,
						 name,
						 lfirst(cell),
						 "Choose from \"insert\", \"update\", \"delete\" and \"truncate\".");
		actions |= ACTION_BIT(action);
	}
	*(int *) field = actions;
}

static void
replace_tables(const char *name, const char *value, void *field)
{
	*(List **) field = value ? wal2json_parse_tables(name, value) : NIL;
}

static void
append_tables(const char *name, const char *value, void *field)
{
	List **tables = field;

	*tables = value ? list_concat(*tables, wal2json_parse_tables(name, value)) : NIL;
}

static void
append_prefixes(const char *name, const char *value, void *field)
{
	List **prefixes = field;

	*prefixes = value ? list_concat(*prefixes, wal2json_parse_words(name, value)) : NIL;
}

/* What is not an origin's number is tolerated, and matches nothing. */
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

static void
refuse_withdrawn(const char *name, const char *value, void *field)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_NAME),
			errmsg("option \"%s\" is no longer supported", name),
			errhint("Leave it out; under REPLICA IDENTITY FULL the old row has every value."));
}

/* "actions" and "messages" are here as their syntax or default is not the common one. */
/* clang-format off */
#define EACH_OPTION(OPTION) \
	OPTION("format-version", read_version, version) \
	OPTION("include-transaction", read_boolean, include_transaction) \
	OPTION("include-xids", read_boolean, include_xids) \
	OPTION("include-timestamp", read_boolean, include_timestamp) \
	OPTION("include-origin", read_boolean, include_origin) \
	OPTION("include-lsn", read_boolean, include_lsn) \
	OPTION("include-schemas", read_boolean, include_schemas) \
	OPTION("include-types", read_boolean, include_types) \
	OPTION("include-type-oids", read_boolean, include_type_oids) \
	OPTION("include-typmod", read_boolean, include_typmod) \
	OPTION("include-domain-data-type", read_boolean, include_domain_data_type) \
	OPTION("include-column-positions", read_boolean, include_column_positions) \
	OPTION("include-not-null", read_boolean, include_not_null) \
	OPTION("include-default", read_boolean, include_default) \
	OPTION("include-pk", read_boolean, include_pk) \
	OPTION("include-unchanged-toast", refuse_withdrawn, version) \
	OPTION("numeric-data-types-as-string", read_boolean, numbers_as_strings) \
	OPTION("pretty-print", read_boolean, pretty_print) \
	OPTION("write-in-chunks", read_boolean, write_in_chunks) \
	OPTION("messages", read_boolean, messages) \
	OPTION("actions", read_actions, actions) \
	OPTION("add-tables", replace_tables, add_tables) \
	OPTION("filter-tables", append_tables, filter_tables) \
	OPTION("add-msg-prefixes", append_prefixes, add_prefixes) \
	OPTION("filter-msg-prefixes", append_prefixes, filter_prefixes) \
	OPTION("filter-origins", append_origins, filter_origins)

#define AS_NAME(name, reader, field) name,
#define AS_TARGET(name, reader, field) {reader, offsetof(Wal2jsonOptions, field)},

const char *const wal2json_option_names[] = {EACH_OPTION(AS_NAME) NULL};

static const struct
{
	OptionReader read;
	size_t offset;
} targets[] = {EACH_OPTION(AS_TARGET)};
/* clang-format on */

static void
read_option(Wal2jsonOptions *options, DefElem *option)
{
	for (size_t i = 0; i < lengthof(targets); i++)
		if (strcmp(option->defname, wal2json_option_names[i]) == 0)
			targets[i].read(option->defname,
							option->arg ? defGetString(option) : NULL,
							(char *) options + targets[i].offset);
}

Wal2jsonOptions
wal2json_read_options(const Options *common)
{
	const char *messages_setting = GetConfigOption("filterdecode.messages", false, false);
	bool messages_are_set = messages_setting != NULL && messages_setting[0] != '\0';
	Wal2jsonOptions options = {
		.version = 1,
		.include_transaction = true,
		.include_schemas = true,
		.include_types = true,
		.include_typmod = true,
		.messages = common->messages || !messages_are_set,
		.actions = common->actions,
		.add_tables = wal2json_parse_tables("add-tables", "*.*"),
	};
	ListCell *cell;

	foreach (cell, common->format_options)
		read_option(&options, lfirst_node(DefElem, cell));
	return options;
}

/*
 * option_parser.c
 *		Parses the consumer's options, and the settings that supply their defaults.
 *
 * The table below describes the options that all formats have.  A format adds
 * a table of its own, whose entries take precedence, so it can also give a
 * common option the syntax or default of the plugin that it stands in for.
 *
 * An option's value is the first of these that exists: what the client gave,
 * the setting, the default in its table, zero.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/varlena.h"

#include "base/closest_match.h"
#include "base/compat.h"
#include "base/option_spec.h"
#include "base/time_zone.h"
#include "format/formats.h"
#include "pipeline/option_parser.h"

#define SETTING_PREFIX "filterdecode."
#define MAX_RULE_BYTES (1024 * 1024)

/* The state of one call of options_parse(). */
typedef struct OptionParser
{
	Options *options;
	List *given_specs; /* the OptionSpecs of the options that the client gave so far */
	size_t rule_bytes; /* the length of all rules so far */
} OptionParser;

static void read_actions(const char *name, const char *value, void *field);
static void read_batch(const char *name, const char *value, void *field);
static void read_format(const char *name, const char *value, void *field);
static void read_memory(const char *name, const char *value, void *field);
static void read_time_zone(const char *name, const char *value, void *field);

/* In the order of the enums in options.h. */
static const char *const on_error_choices[] = {"stop", "skip", NULL};
static const char *const origin_choices[] = {"any", "none", NULL};
static const char *const values_choices[] = {"json", "text", NULL};
static const char *const big_numbers_choices[] = {"number", "string", NULL};
static const char *const batch_choices[] = {"auto", "on", "off", NULL};

/* clang-format off */
#define OPTION(name_, field, type_, description_) \
	.name = (name_), .setting = SETTING_PREFIX #field, .description = (description_), \
	.type = (type_), .offset = offsetof(Options, field), .size = sizeof(((Options *) NULL)->field)

static const OptionSpec common_specs[] = {
	{OPTION("feed", feed, OPTION_RULE, "Feed whose rules apply.")},
	{OPTION("publications", publications, OPTION_RULE, "Publications to stream."),
	 .owner = FOR_BOTH},
	{OPTION("query", query, OPTION_RULE_LIST, "Single-table SELECTs to stream."),
	 .owner = FOR_FEED, .repeatable = true},
	{OPTION("views", views, OPTION_RULE, "Single-table views to stream."),
	 .owner = FOR_FEED},
	{OPTION("tables", tables, OPTION_RULE, "Tables to stream."),
	 .owner = FOR_BOTH},
	{OPTION("exclude-tables", exclude_tables, OPTION_RULE, "Tables to leave out."),
	 .owner = FOR_BOTH},
	{OPTION("row-filter", row_filter, OPTION_RULE, "Predicate for every streamed table."),
	 .owner = FOR_BOTH},
	{OPTION("masks", masks, OPTION_RULE, "Expressions that stand for columns in the output."),
	 .owner = FOR_FEED},
	{OPTION("actions", actions, OPTION_CUSTOM, "Source operations to stream."),
	 .owner = FOR_BOTH, .read = read_actions, .default_value = "insert, update, delete, truncate"},
	{OPTION("route-by", route_by, OPTION_RULE, "Column whose value labels each row event."),
	 .owner = FOR_FEED, .needs = FORMAT_ROUTES},
	{OPTION("root", root, OPTION_RULE, "Table whose rows those of all others follow."),
	 .owner = FOR_FEED},
	{OPTION("via", via, OPTION_RULE, "Links that paths to the root take."),
	 .owner = FOR_FEED},
	{OPTION("shared-tables", shared_tables, OPTION_RULE, "Tables that are sent whole, on no route."),
	 .owner = FOR_FEED},
	{OPTION("related-memory", related_memory, OPTION_CUSTOM, "Memory for the keys of parent tables."),
	 .read = read_memory, .default_value = "1GB"},
	{OPTION("time-zone", time_zone, OPTION_CUSTOM, "Time zone in which expressions are evaluated."),
	 .owner = FOR_FEED, .read = read_time_zone},
	{OPTION("auto-identity", auto_identity, OPTION_BOOLEAN, "Gives new tables a replica identity."),
	 .owner = FOR_FEED},
	{OPTION("missing-ok", missing_ok, OPTION_BOOLEAN, "Tolerates names that match nothing at start."),
	 .owner = FOR_BOTH},
	{OPTION("skip-unchanged", skip_unchanged, OPTION_BOOLEAN, "Drops updates that change no output.")},
	{OPTION("upsert", upsert, OPTION_BOOLEAN, "Allows filters outside the replica identity."),
	 .owner = FOR_FEED, .needs = FORMAT_UPSERTS},
	{OPTION("route-truncate", route_truncate, OPTION_BOOLEAN, "Allows a truncate of one route."),
	 .needs = FORMAT_ROUTES},
	{OPTION("on-error", on_error, OPTION_CHOICE, "What happens to an undeliverable change."),
	 .choices = on_error_choices},
	{OPTION("format", format, OPTION_CUSTOM, "Output format."),
	 .read = read_format},
	{OPTION("origin", origin, OPTION_CHOICE, "Whether replicated changes are streamed."),
	 .choices = origin_choices},
	{OPTION("messages", messages, OPTION_BOOLEAN, "Delivers logical messages.")},
	{OPTION("include-position", include_position, OPTION_BOOLEAN, "Adds a position to each event."),
	 .needs = FORMAT_POSITIONS},
	{OPTION("include-relations", include_relations, OPTION_BOOLEAN, "Describes each table."),
	 .needs = FORMAT_RELATIONS},
	{OPTION("include-schema", include_schema, OPTION_BOOLEAN, "Delivers changes of schema."),
	 .needs = FORMAT_SCHEMAS},
	{OPTION("values", values, OPTION_CHOICE, "Whether values are written as JSON or as text."),
	 .choices = values_choices, .needs = FORMAT_VALUE_STYLES},
	{OPTION("big-numbers", big_numbers, OPTION_CHOICE, "How bigint and numeric are written."),
	 .choices = big_numbers_choices, .needs = FORMAT_VALUE_STYLES},
	{OPTION("batch", batch, OPTION_CUSTOM, "Whether a message holds many lines."),
	 .read = read_batch, .needs = FORMAT_LINES},
	{OPTION("prefilter", prefilter, OPTION_BOOLEAN, "Drops filtered rows before they are queued."),
	 .default_value = "on"},
	{OPTION("read-ahead", read_ahead, OPTION_BOOLEAN, "Decodes many WAL records at a time.")},
	{NULL},
};
/* clang-format on */

#define NUM_COMMON_OPTIONS ((int) lengthof(common_specs) - 1)

/* The value of each common option's setting, or NULL where it is not set. */
static char *settings[NUM_COMMON_OPTIONS];

/* Reads a list of actions into a set of ACTION_BITs. */
static void
read_actions(const char *name, const char *value, void *field)
{
	List *words;
	ListCell *cell;
	int actions = 0;

	if (!SplitIdentifierString(option_require_text(name, value), ',', &words))
		option_reject_value(ERRCODE_INVALID_PARAMETER_VALUE,
							name,
							value,
							"Separate the actions with commas.");
	foreach (cell, words)
		actions |= ACTION_BIT(option_parse_choice(name, lfirst(cell), action_names));
	*(int *) field = actions;
}

/* Reads a Batching: "auto", or any spelling of a Boolean. */
static void
read_batch(const char *name, const char *value, void *field)
{
	bool on = true;

	if (value == NULL || parse_bool(value, &on))
		*(int *) field = on ? BATCH_ON : BATCH_OFF;
	else
		*(int *) field = option_parse_choice(name, value, batch_choices);
}

/* Reads the name of a format into a pointer to it. */
static void
read_format(const char *name, const char *value, void *field)
{
	const char *names[NUM_FORMATS + 1] = {0};

	for (int i = 0; i < NUM_FORMATS; i++)
		names[i] = formats[i]->name;
	*(const Format **) field =
		formats[option_parse_choice(name, option_require_text(name, value), names)];
}

/* Reads an amount of memory, as the server's settings have it, into kB. */
static void
read_memory(const char *name, const char *value, void *field)
{
	int *kilobytes = field;

	if (!parse_int(option_require_text(name, value), kilobytes, GUC_UNIT_KB, NULL) ||
		*kilobytes <= 0)
		option_reject_value(ERRCODE_INVALID_PARAMETER_VALUE,
							name,
							value,
							"Give a size such as 4GB.");
}

/* Reads the name of a time zone into a pg_tz pointer. */
static void
read_time_zone(const char *name, const char *value, void *field)
{
	*(pg_tz **) field = time_zone_parse(option_require_text(name, value));
}

/*
 * Defines a setting for each common option.
 *
 * All settings are strings, because the server replaces a bad stored value of
 * any other type with its default.  They are PGC_USERSET because a stricter
 * context is unsafe in a library that is loaded on demand.  The prefix is not
 * reserved: that would delete a misspelt rule instead of letting us refuse it.
 */
void
options_define_settings(void)
{
	for (int i = 0; i < NUM_COMMON_OPTIONS; i++)
		DefineCustomStringVariable(common_specs[i].setting,
								   common_specs[i].description,
								   NULL,
								   &settings[i],
								   NULL,
								   PGC_USERSET,
								   0,
								   NULL,
								   NULL,
								   NULL);
}

/* Raises the error for a setting that has our prefix but is not one of ours. */
static void
report_unknown_setting(const char *name)
{
	ClosestMatch closest = {.given = name};

	for (int i = 0; i < NUM_COMMON_OPTIONS; i++)
		closest_match_consider(&closest, common_specs[i].setting);
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized setting \"%s\"", name),
			closest_match_errhint(&closest, "Remove it with RESET."));
}

/* Rejects misspelt settings, since ignoring one could lift a rule. */
static void
check_setting_names(void)
{
	int count;
	struct config_generic **all = compat_all_settings(&count);

	for (int i = 0; i < count; i++)
	{
		const char *value;

		if (!(all[i]->flags & GUC_CUSTOM_PLACEHOLDER) ||
			pg_strncasecmp(all[i]->name, SETTING_PREFIX, strlen(SETTING_PREFIX)) != 0)
			continue;

		/* RESET leaves the name behind, without a value. */
		value = GetConfigOption(all[i]->name, true, false);
		if (value != NULL && value[0] != '\0')
			report_unknown_setting(all[i]->name);
	}
}

/* Is the option's value the text of a rule? */
static bool
is_rule(const OptionSpec *spec)
{
	return spec->type == OPTION_RULE || spec->type == OPTION_RULE_LIST;
}

/* Returns the address of the field that an option's value goes to. */
static void *
field_of(Options *options, const OptionSpec *spec)
{
	char *base = spec->format_specific ? options->format_options : (char *) options;

	return base + spec->offset;
}

/* Does the value just read ask for something, so that the format needs spec->needs? */
static bool
is_turned_on(const OptionSpec *spec, const void *field)
{
	if (spec->type == OPTION_BOOLEAN)
		return *(const bool *) field;
	if (spec->type == OPTION_CHOICE)
		return *(const int *) field != 0;
	if (spec->read == read_batch)
		return *(const int *) field == BATCH_ON;
	return true;
}

/* Limits the length of any common option, and of all rules together, to bound parsing. */
static void
check_length(OptionParser *parser, const OptionSpec *spec, const char *value)
{
	size_t length = value != NULL && spec->setting != NULL ? strlen(value) : 0;

	if (is_rule(spec))
		parser->rule_bytes += length;
	else if (length > MAX_RULE_BYTES)
		option_reject_value(ERRCODE_INVALID_PARAMETER_VALUE,
							spec->name,
							value,
							"No valid value is that long.");
	if (parser->rule_bytes > MAX_RULE_BYTES)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("rule text is longer than %d bytes", MAX_RULE_BYTES),
				errhint("Store the rules as views, and name those with a pattern."));
}

/* Stores a value from the client or a setting, if the format can honor it. */
static void
apply_value(OptionParser *parser, const OptionSpec *spec, const char *value)
{
	Options *options = parser->options;
	void *field = field_of(options, spec);

	check_length(parser, spec, value);
	option_spec_read(spec, value, field);
	if (spec->owner == FOR_FEED)
		options->feed_only = spec->name;
	if ((spec->needs & ~options->features) && is_turned_on(spec, field))
		ereport(
			ERROR,
			errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("format \"%s\" cannot honor option \"%s\"", options->format->name, spec->name),
			options->of_feed
				? errhint("Use format \"json\", or set the feed without that option.")
				: errhint("Leave out the option and the setting \"%s\", or use format \"json\".",
						  spec->setting));
}

/* Error context callback, for a client that gave no such option and would wonder. */
static void
setting_error_callback(void *spec)
{
	errcontext("setting \"%s\"", ((const OptionSpec *) spec)->setting);
}

/*
 * Applies a common option's setting, if it has a value.  An empty rule counts
 * as one, so that it is refused rather than taken for no rule.
 */
static void
apply_setting(OptionParser *parser, const OptionSpec *spec)
{
	const char *value = settings[spec - common_specs];
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = setting_error_callback,
									.arg = unconstify(OptionSpec *, spec)};

	if (value == NULL || (value[0] == '\0' && !is_rule(spec)))
		return;
	error_context_stack = &context;
	apply_value(parser, spec, value);
	error_context_stack = context.previous;
}

/* Stores the defaults of a table of options, which may be NULL. */
static void
apply_defaults(Options *options, const OptionSpec *specs)
{
	for (; specs != NULL && specs->name != NULL; specs++)
		if (specs->default_value != NULL)
			option_spec_read(specs, specs->default_value, field_of(options, specs));
}

/* Returns an option's value, or NULL for a bare name. */
static const char *
value_of(DefElem *option)
{
	return option->arg ? defGetString(option) : NULL;
}

/*
 * Sets options->format, which comes first since it decides what else is valid.
 * In order of precedence it is given by option "format", by an option that
 * implies a format, by the setting, or by the slot's plugin name.
 */
static void
choose_format(OptionParser *parser, List *given, const char *plugin)
{
	const OptionSpec *spec = option_spec_find(common_specs, "format");
	Options *options = parser->options;
	ListCell *cell;

	foreach (cell, given)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (option_names_equal(option->defname, spec->name))
		{
			apply_value(parser, spec, value_of(option));
			return;
		}
		for (int i = 0; i < NUM_FORMATS; i++)
			if (formats[i]->implied_by != NULL &&
				option_names_equal(option->defname, formats[i]->implied_by))
				options->format = formats[i];
	}
	if (options->format == NULL)
		apply_setting(parser, spec);
	for (int i = 0; i < NUM_FORMATS && options->format == NULL; i++)
		if (plugin != NULL && strcmp(plugin, formats[i]->name) == 0)
			options->format = formats[i];
	if (options->format == NULL)
		options->format = formats[0];
}

/* Finds the option that a name means in a format, or returns NULL. */
static const OptionSpec *
lookup_option(const Format *format, const char *name)
{
	const OptionSpec *spec = option_spec_find(format->option_specs, name);

	if (spec != NULL)
		return spec;

	/* This is pgoutput's name for it, which every format accepts. */
	if (option_names_equal(name, "publication_names"))
		name = "publications";
	return option_spec_find(common_specs, name);
}

/* Offers the names in a table of options, which may be NULL, as suggestions. */
static void
consider_option_names(ClosestMatch *closest, const OptionSpec *specs)
{
	for (; specs != NULL && specs->name != NULL; specs++)
		closest_match_consider(closest, specs->name);
}

/* Raises the error for an option that the chosen format does not have. */
static void
report_unknown_option(const Format *format, const char *name)
{
	ClosestMatch closest = {.given = name};

	for (int i = 0; i < NUM_FORMATS; i++)
		if (option_spec_find(formats[i]->option_specs, name) != NULL)
			ereport(ERROR,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("format \"%s\" cannot honor option \"%s\"", format->name, name),
					errhint("Leave out the option, or use format \"%s\".", formats[i]->name));

	consider_option_names(&closest, common_specs);
	consider_option_names(&closest, format->option_specs);
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized option \"%s\"", name_excerpt(name)),
			closest_match_errhint(&closest, "Leave it out, or look up its name in the manual."));
}

/* Applies one option from the client. */
static void
apply_option(OptionParser *parser, DefElem *option)
{
	const OptionSpec *spec =
		lookup_option(parser->options->of_feed ? formats[0] : parser->options->format,
					  option->defname);

	if (spec == NULL)
		report_unknown_option(parser->options->format, option->defname);
	else if (parser->options->of_feed && spec->owner == FOR_READER)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a feed cannot have option \"%s\"", spec->name),
				errdetail("A feed has only rules, and its reader chooses the rest."),
				errhint("Give the option when the slot is read."));
	else if (!spec->repeatable && list_member_ptr(parser->given_specs, spec))
		ereport(ERROR,
				errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("option \"%s\" is given more than once", spec->name),
				errhint("Give it once; a list takes several names, separated by commas."));
	else
		apply_value(parser, spec, value_of(option));
	parser->given_specs =
		list_append_unique_ptr(parser->given_specs, unconstify(OptionSpec *, spec));
}

/*
 * Parses a client's options, a list of DefElems, into the current memory
 * context.  "plugin" is the slot's plugin name, or NULL where there is no slot.
 */
Options *
options_parse(List *given, const char *plugin)
{
	Options *options = palloc0(sizeof(Options));
	OptionParser parser = {.options = options};
	const Format *format;
	ListCell *cell;

	time_zone_note_session();
	check_setting_names();
	choose_format(&parser, given, plugin);
	format = options->format;
	options->features = format->features;
	options->format_options = palloc0(format->options_size);

	apply_defaults(options, common_specs);
	apply_defaults(options, format->option_specs);
	foreach (cell, given)
		apply_option(&parser, lfirst_node(DefElem, cell));
	for (const OptionSpec *spec = common_specs; spec->name != NULL; spec++)
		if (spec->read != read_format &&
			!list_member_ptr(parser.given_specs, lookup_option(format, spec->name)))
			apply_setting(&parser, spec);
	Assert(options->format == format);

	if (format->supported_actions != NULL)
		options->actions &= format->supported_actions(options);
	return options;
}

/*
 * Likewise for a feed's options, on which settings have no bearing.  The result is
 * for the format of a reader's options, or if those are NULL for one that can do all.
 */
Options *
options_parse_feed(List *given, const Options *reader)
{
	Options *options = palloc0(sizeof(Options));
	OptionParser parser = {.options = options};
	ListCell *cell;

	if (reader == NULL)
		time_zone_note_session();
	options->of_feed = true;
	options->format = reader ? reader->format : formats[0];
	options->features = options->format->features;
	options->format_options = palloc0(options->format->options_size);

	apply_defaults(options, common_specs);
	foreach (cell, given)
		apply_option(&parser, lfirst_node(DefElem, cell));
	return options;
}

/* The options of a reader that takes a feed as it is, whatever the settings are. */
Options *
options_of_feed_reader(const char *feed)
{
	Options *options = options_parse_feed(NIL, NULL);

	options->of_feed = false;
	options->feed = pstrdup(feed);
	return options;
}

/* Copies the values of the options that a feed's reader cannot give. */
void
options_copy_feed_only(Options *to, const Options *from)
{
	for (const OptionSpec *spec = common_specs; spec->name != NULL; spec++)
		if (spec->owner == FOR_FEED)
			memcpy(field_of(to, spec), (const char *) from + spec->offset, spec->size);
}

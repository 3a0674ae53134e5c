/*
 * option_parser.c
 *		The consumer's options, and the settings that supply their defaults.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/varlena.h"

#include "base/closest_match.h"
#include "base/compat.h"
#include "base/time_zone.h"
#include "format/formats.h"
#include "pipeline/option_parser.h"

#define SETTING_PREFIX "filterdecode."
#define MAX_RULE_BYTES (1024 * 1024)

typedef enum OptionType
{
	OPTION_RULE,
	OPTION_REPEATED_RULE,
	OPTION_ACTIONS,
	OPTION_BOOLEAN,
	OPTION_CHOICE,
	OPTION_BATCH,
	OPTION_TIME_ZONE,
	OPTION_FORMAT,
} OptionType;

typedef struct OptionSpec
{
	const char *name;
	const char *setting;
	const char *description;
	OptionType type;
	size_t offset;
	const char *const *choices;
	int needs; /* FORMAT_* features that any value but the default needs */
} OptionSpec;

static const char *const on_error_choices[] = {"stop", "skip", NULL};
static const char *const origin_choices[] = {"any", "none", NULL};
static const char *const big_numbers_choices[] = {"number", "string", NULL};

/* clang-format off */
#define OPTION(name_, field, type_, description_) \
	.name = (name_), .setting = SETTING_PREFIX #field, .description = (description_), \
	.type = (type_), .offset = offsetof(Options, field)

static const OptionSpec specs[] = {
	{OPTION("publications", publications, OPTION_RULE, "Publications to stream.")},
	{OPTION("query", query, OPTION_REPEATED_RULE, "Single-table SELECTs to stream.")},
	{OPTION("views", views, OPTION_RULE, "Single-table views to stream.")},
	{OPTION("tables", tables, OPTION_RULE, "Tables to stream.")},
	{OPTION("exclude-tables", exclude_tables, OPTION_RULE, "Tables to leave out.")},
	{OPTION("row-filter", row_filter, OPTION_RULE, "Predicate for every streamed table.")},
	{OPTION("actions", actions, OPTION_ACTIONS, "Source operations to stream.")},
	{OPTION("route-by", route_by, OPTION_RULE, "Column whose value labels each row event."),
	 .needs = FORMAT_ROUTES},
	{OPTION("time-zone", time_zone, OPTION_TIME_ZONE, "Time zone in which expressions are evaluated.")},
	{OPTION("skip-unchanged", skip_unchanged, OPTION_BOOLEAN, "Drops updates that change no output.")},
	{OPTION("upsert", upsert, OPTION_BOOLEAN, "Allows filters outside the replica identity."),
	 .needs = FORMAT_UPSERTS},
	{OPTION("on-error", on_error, OPTION_CHOICE, "What happens to an undeliverable change."),
	 .choices = on_error_choices},
	{OPTION("format", format, OPTION_FORMAT, "Output format.")},
	{OPTION("origin", origin, OPTION_CHOICE, "Whether replicated changes are streamed."),
	 .choices = origin_choices},
	{OPTION("messages", messages, OPTION_BOOLEAN, "Delivers logical messages.")},
	{OPTION("include-position", include_position, OPTION_BOOLEAN, "Adds a position to each event."),
	 .needs = FORMAT_POSITIONS},
	{OPTION("include-relations", include_relations, OPTION_BOOLEAN, "Describes each table."),
	 .needs = FORMAT_RELATIONS},
	{OPTION("big-numbers", big_numbers, OPTION_CHOICE, "How bigint and numeric are written."),
	 .choices = big_numbers_choices, .needs = FORMAT_VALUE_STYLES},
	{OPTION("batch", batch, OPTION_BATCH, "Whether a message holds many lines."),
	 .needs = FORMAT_LINES},
};
/* clang-format on */

#define NUM_OPTIONS ((int) lengthof(specs))

static char *settings[NUM_OPTIONS]; /* NULL where not set */

/*
 * All settings are strings, because the server replaces a bad stored value of
 * any other type with its default.  They are PGC_USERSET because a stricter
 * context is unsafe in a library that is loaded on demand.  The prefix is not
 * reserved: that would delete a misspelt rule instead of letting us refuse it.
 */
void
options_define_settings(void)
{
	for (int i = 0; i < NUM_OPTIONS; i++)
		DefineCustomStringVariable(specs[i].setting,
								   specs[i].description,
								   NULL,
								   &settings[i],
								   NULL,
								   PGC_USERSET,
								   0,
								   NULL,
								   NULL,
								   NULL);
}

static void
refuse_unknown_setting(const char *name)
{
	ClosestMatch closest = {.given = name};

	for (int i = 0; i < NUM_OPTIONS; i++)
		closest_match_consider(&closest, specs[i].setting);
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized setting \"%s\"", name),
			closest_match_errhint(&closest, "Reset it."));
}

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
			refuse_unknown_setting(all[i]->name);
	}
}

static int
fold_name_char(char c)
{
	return c == '_' ? '-' : pg_ascii_tolower((unsigned char) c);
}

static bool
same_name(const char *a, const char *b)
{
	for (; fold_name_char(*a) == fold_name_char(*b); a++, b++)
		if (*a == '\0')
			return true;
	return false;
}

static int
find_name(const char *const *names, const char *name)
{
	for (int i = 0; names[i] != NULL; i++)
		if (same_name(names[i], name))
			return i;
	return -1;
}

static int
find_spec(const char *name)
{
	if (same_name(name, "publication-names"))
		name = "publications";
	for (int i = 0; i < NUM_OPTIONS; i++)
		if (same_name(specs[i].name, name))
			return i;
	return -1;
}

static int
parse_choice(const char *name, const char *value, const char *const *choices)
{
	int choice = find_name(choices, value);
	ClosestMatch closest = {.given = value};
	StringInfoData valid;

	if (choice >= 0)
		return choice;

	initStringInfo(&valid);
	for (int i = 0; choices[i] != NULL; i++)
		appendStringInfo(&valid, "%s\"%s\"", i > 0 ? ", " : "", choices[i]);
	closest_match_consider_all(&closest, choices);
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", name, name_excerpt(value)),
			errdetail("Valid values are %s.", valid.data),
			closest_match_errhint(&closest, ""));
}

static Batching
parse_batch(const char *value)
{
	static const char *const choices[] = {"auto", "on", "off", NULL};
	bool on = true;

	if (value == NULL || parse_bool(value, &on))
		return on ? BATCH_ON : BATCH_OFF;
	return parse_choice("batch", value, choices);
}

static char *
required_text(const char *name, const char *value)
{
	if (value == NULL || value[strspn(value, " \t\n\r\f\v")] == '\0')
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" is empty", name),
				errhint("Give it a value, or leave it out; a setting is left out with RESET."));
	return pstrdup(value);
}

static int
parse_actions(char *text)
{
	List *names;
	ListCell *cell;
	int actions = 0;

	if (!SplitIdentifierString(pstrdup(text), ',', &names))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"%s\": \"%s\"", "actions", name_excerpt(text)),
				errhint("Separate the actions with commas."));
	foreach (cell, names)
		actions |= ACTION_BIT(parse_choice("actions", lfirst(cell), action_names));
	return actions;
}

/* Returns whether the value asks for anything beyond the default. */
static bool
assign(Options *options, const OptionSpec *spec, const char *value)
{
	void *field = (char *) options + spec->offset;

	switch (spec->type)
	{
		case OPTION_RULE:
			*(char **) field = required_text(spec->name, value);
			return true;
		case OPTION_REPEATED_RULE:
			*(List **) field = lappend(*(List **) field, required_text(spec->name, value));
			return true;
		case OPTION_ACTIONS:
			*(int *) field = parse_actions(required_text(spec->name, value));
			return true;
		case OPTION_BOOLEAN:
			*(bool *) field = options_boolean(spec->name, value);
			return *(bool *) field;
		case OPTION_CHOICE:
			*(int *) field =
				parse_choice(spec->name, required_text(spec->name, value), spec->choices);
			return *(int *) field != 0;
		case OPTION_BATCH:
			*(int *) field = parse_batch(value);
			return *(int *) field == BATCH_ON;
		case OPTION_TIME_ZONE:
			*(pg_tz **) field = time_zone_parse(required_text(spec->name, value));
			return true;
		case OPTION_FORMAT:
			break; /* chosen first, as it decides what else is valid */
	}
	return false;
}

static bool
is_rule(const OptionSpec *spec)
{
	return spec->type == OPTION_RULE || spec->type == OPTION_REPEATED_RULE;
}

static void
apply(Options *options, const OptionSpec *spec, const char *value, size_t *rule_bytes)
{
	if (value != NULL && is_rule(spec))
		*rule_bytes += strlen(value);
	if (*rule_bytes > MAX_RULE_BYTES || (value != NULL && strlen(value) > MAX_RULE_BYTES))
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("rule text is longer than %d bytes", MAX_RULE_BYTES),
				errhint("Store the rules as views, and name those with a pattern."));

	if (assign(options, spec, value) && (spec->needs & ~options->format->features))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("format \"%s\" cannot honor option \"%s\"",
					   options->format->name,
					   spec->name),
				errhint("Leave out the option and the setting \"%s\", or use format \"json\".",
						spec->setting));
}

/* An empty rule counts, so that it is refused rather than taken for no rule. */
static bool
has_setting(int index)
{
	return settings[index] != NULL && (settings[index][0] != '\0' || is_rule(&specs[index]));
}

static void
setting_error_context(void *spec)
{
	errcontext("setting \"%s\"", ((const OptionSpec *) spec)->setting);
}

/* A client that gave no such option needs to hear where the value came from. */
static void
blame_setting(ErrorContextCallback *context, int index)
{
	context->callback = setting_error_context;
	context->arg = unconstify(OptionSpec *, &specs[index]);
	context->previous = error_context_stack;
	error_context_stack = context;
}

static void
apply_setting(Options *options, int index, size_t *rule_bytes)
{
	ErrorContextCallback context;

	blame_setting(&context, index);
	apply(options, &specs[index], settings[index], rule_bytes);
	error_context_stack = context.previous;
}

static const char *
value_of(DefElem *option)
{
	return option->arg ? defGetString(option) : NULL;
}

static const Format *
format_named(const char *name)
{
	const char *names[NUM_FORMATS + 1] = {0};

	for (int i = 0; i < NUM_FORMATS; i++)
		names[i] = formats[i]->name;
	return formats[parse_choice("format", required_text("format", name), names)];
}

/* Returns NULL if there is no such setting. */
static const Format *
format_from_setting(void)
{
	int index = find_spec("format");
	ErrorContextCallback context;
	const Format *format;

	if (!has_setting(index))
		return NULL;
	blame_setting(&context, index);
	format = format_named(settings[index]);
	error_context_stack = context.previous;
	return format;
}

/*
 * What the client says counts for more than a setting, and a setting for more
 * than the plugin name that we were loaded under.
 */
static const Format *
choose_format(List *given, const char *plugin)
{
	const Format *implied = NULL;
	ListCell *cell;

	foreach (cell, given)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (same_name(option->defname, "format"))
			return format_named(value_of(option));
		for (int i = 0; i < NUM_FORMATS; i++)
			if (formats[i]->implied_by && same_name(option->defname, formats[i]->implied_by))
				implied = formats[i];
	}
	if (implied == NULL)
		implied = format_from_setting();
	if (implied != NULL)
		return implied;
	for (int i = 0; i < NUM_FORMATS; i++)
		if (plugin != NULL && strcmp(plugin, formats[i]->name) == 0)
			return formats[i];
	return formats[0];
}

static void
refuse_unknown_option(const char *name, const Format *format)
{
	ClosestMatch closest = {.given = name};

	for (int i = 0; i < NUM_FORMATS; i++)
		if (find_name(formats[i]->option_names, name) >= 0)
			ereport(ERROR,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("format \"%s\" cannot honor option \"%s\"", format->name, name),
					errhint("Leave out the option, or use format \"%s\".", formats[i]->name));

	for (int i = 0; i < NUM_OPTIONS; i++)
		closest_match_consider(&closest, specs[i].name);
	closest_match_consider_all(&closest, format->option_names);
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized option \"%s\"", name_excerpt(name)),
			closest_match_errhint(&closest, ""));
}

/*
 * "given" is a list of DefElems.  "plugin" is the slot's plugin name, or NULL
 * where there is no slot.
 */
Options *
options_parse(List *given, const char *plugin)
{
	Options *options = palloc0(sizeof(Options));
	bool seen[NUM_OPTIONS] = {0};
	size_t rule_bytes = 0;
	ListCell *cell;

	check_setting_names();
	options->actions = ALL_ACTIONS;
	options->format = choose_format(given, plugin);
	options->features = options->format->features;

	foreach (cell, given)
	{
		DefElem *option = lfirst_node(DefElem, cell);
		const char *const *own_names = options->format->option_names;
		int own = find_name(own_names, option->defname);
		int index = find_spec(option->defname);

		if (own >= 0)
			options->format_options =
				lappend(options->format_options,
						makeDefElem(pstrdup(own_names[own]), option->arg, -1));
		else if (index < 0)
			refuse_unknown_option(option->defname, options->format);
		else if (seen[index] && specs[index].type != OPTION_REPEATED_RULE)
			ereport(ERROR,
					errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("option \"%s\" is given more than once", specs[index].name),
					errhint("Give it once; a list takes several names, separated by commas."));
		else
			apply(options, &specs[index], value_of(option), &rule_bytes);

		if (index >= 0)
			seen[index] = true;
	}

	for (int i = 0; i < NUM_OPTIONS; i++)
		if (!seen[i] && has_setting(i))
			apply_setting(options, i, &rule_bytes);
	return options;
}

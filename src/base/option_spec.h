/*
 * option_spec.h
 *		Describes an option, so that one parser can read the common options and
 *		those of each format.
 */
#ifndef FILTERDECODE_OPTION_SPEC_H
#define FILTERDECODE_OPTION_SPEC_H

/* How a value is read; the comments give the type of the field that it goes to. */
typedef enum OptionType
{
	OPTION_RULE, /* char *: text that is parsed later, with the catalogs at hand */
	OPTION_RULE_LIST, /* List *: the same, once for each time it is given */
	OPTION_BOOLEAN, /* bool */
	OPTION_CHOICE, /* int: an index into "choices" */
	OPTION_CUSTOM, /* whatever "read" stores */
} OptionType;

/* Who can give an option. */
typedef enum OptionOwner
{
	FOR_READER, /* never a feed */
	FOR_BOTH, /* a feed's value and its reader's both apply */
	FOR_FEED, /* a reader too, but only where there is no feed */
} OptionOwner;

/* Stores a value in a field, or raises an error.  "value" is NULL for a bare name. */
typedef void (*OptionReader)(const char *name, const char *value, void *field);

/* A table of these ends with an entry whose name is NULL. */
typedef struct OptionSpec
{
	const char *name;
	OptionType type;
	size_t offset; /* of the field */
	bool format_specific; /* the field is in the format's own struct, not in Options */
	bool repeatable; /* giving it twice is no error */
	const char *default_value; /* or NULL, which leaves the field zero */
	const char *const *choices; /* for OPTION_CHOICE; ends with NULL */
	OptionReader read; /* for OPTION_CUSTOM */

	/* The rest is only for the common options. */
	const char *setting; /* the GUC that supplies its default */
	const char *description; /* of that GUC */
	size_t size; /* of the field */
	OptionOwner owner;
	int needs; /* FormatFeatures without which the option cannot be turned on */
} OptionSpec;

extern bool option_names_equal(const char *a, const char *b);
extern const OptionSpec *option_spec_find(const OptionSpec *specs, const char *name);
extern void option_spec_read(const OptionSpec *spec, const char *value, void *field);

/* For OptionReaders. */
extern char *option_require_text(const char *name, const char *value);
extern bool option_parse_boolean(const char *name, const char *value);
extern int option_parse_choice(const char *name, const char *value, const char *const *choices);
extern void option_reject_value(int sqlstate, const char *name, const char *value,
								const char *hint);

#endif

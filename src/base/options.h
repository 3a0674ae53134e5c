/*
 * options.h
 *		The consumer's options, once they are parsed.
 */
#ifndef FILTERDECODE_OPTIONS_H
#define FILTERDECODE_OPTIONS_H

#include "nodes/pg_list.h"
#include "pgtime.h"

#include "base/format_features.h"

/* In each of these enums the first value is the default. */
typedef enum OnError
{
	ON_ERROR_STOP,
	ON_ERROR_SKIP,
} OnError;

typedef enum OriginFilter
{
	ORIGIN_ANY,
	ORIGIN_NONE,
} OriginFilter;

typedef enum ValueStyle
{
	VALUES_JSON, /* as to_jsonb() gives them */
	VALUES_TEXT, /* as their types' output functions do */
} ValueStyle;

typedef enum BigNumbers
{
	BIG_NUMBERS_NUMBER,
	BIG_NUMBERS_STRING,
} BigNumbers;

typedef enum Batching
{
	BATCH_AUTO,
	BATCH_ON,
	BATCH_OFF,
} Batching;

typedef struct Options
{
	/* Rules as written; NULL or NIL where not given. */
	char *publications;
	List *query; /* one text for each time it was given */
	char *views;
	char *tables;
	char *exclude_tables;
	char *row_filter;
	char *route_by;
	char *masks;
	char *root;
	char *via;
	char *shared_tables;
	int actions; /* ACTION_BITs: those asked for that the format has events for */
	pg_tz *time_zone; /* for expressions; NULL if not given, which means UTC */

	char *feed; /* whose rules are lent to this reader */
	bool auto_identity;
	bool missing_ok;
	bool skip_unchanged;
	bool upsert;
	bool route_truncate;
	bool messages;
	bool include_position;
	bool include_relations;
	bool include_schema;
	bool prefilter;
	bool read_ahead;
	int related_memory; /* in kB */
	int on_error; /* OnError */
	int origin; /* OriginFilter */
	int values; /* ValueStyle */
	int big_numbers; /* BigNumbers */
	int batch; /* Batching */

	const char *slot; /* that is being read, or NULL */
	const char *feed_only; /* the name of an option given that a feed's reader cannot have */
	bool of_feed; /* these are a feed's options, not a reader's */
	bool is_stored; /* and were checked when it was set, so their names may be gone */

	const struct Format *format;
	int features; /* the format's FormatFeatures */
	void *format_options; /* the format's own struct, filled in by its OptionSpecs */
} Options;

#endif

/*
 * format_features.h
 *		What an output format declares about itself, for the engine to go by.
 */
#ifndef FILTERDECODE_FORMAT_FEATURES_H
#define FILTERDECODE_FORMAT_FEATURES_H

typedef enum FormatFeature
{
	FORMAT_ROUTES = 1 << 0, /* row events can carry a route */
	FORMAT_UPSERTS = 1 << 1, /* it has an event for "insert or update" */
	FORMAT_MANY_RULES = 1 << 2, /* events name their view, so a table can have several */
	FORMAT_POSITIONS = 1 << 3, /* each event can carry its position in the stream */
	FORMAT_RELATIONS = 1 << 4, /* tables are described on request */
	FORMAT_VALUE_STYLES = 1 << 5, /* the consumer can choose how values are written */
	FORMAT_SNAPSHOTS = 1 << 6, /* a row event can stand outside a transaction */
	FORMAT_LINES = 1 << 7, /* messages are lines of text, which can be batched */
	FORMAT_FIXED_GUCS = 1 << 8, /* values are printed under fixed settings, not the session's */
	FORMAT_SCHEMAS = 1 << 9, /* it has events for changes of schema */

	/* The rest copy the behavior of the plugin that a format stands in for. */
	FORMAT_DECLARES_IDENTITY = 1 << 10, /* old rows are found by the named table's identity */
	FORMAT_TOLERATES_NO_IDENTITY = 1 << 11, /* a change without an identity is only warned of */
	FORMAT_TOLERATES_MISSING_PUBLICATION = 1 << 12, /* so is a publication missing at start */
	FORMAT_TRUSTS_CACHED_PUBLICATIONS = 1 << 13, /* even in a transaction older than they are */
	FORMAT_TRUNCATES_PARENTS = 1 << 14, /* even where leaves keep their own names */
} FormatFeature;

#endif

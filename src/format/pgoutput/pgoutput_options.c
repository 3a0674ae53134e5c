/*
 * pgoutput_options.c
 *		The options that choose a version and the features of the protocol.
 *
 * pgoutput's other options, for publications, messages and origins, mean the
 * same in every format.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "replication/logicalproto.h"

#include "base/options.h"
#include "format/pgoutput/pgoutput_options.h"

/* The headers of 15 lack this one, and its maximum is lower. */
#define PARALLEL_VERSION 4

const char *const pgoutput_option_names[] = {"proto_version",
											 "binary",
											 "streaming",
											 "two_phase",
											 NULL};

/* Returns whether the option was given; a bare name has the value NULL. */
static bool
find_option(List *options, const char *name, const char **value)
{
	bool found = false;
	ListCell *cell;

	foreach (cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, name) != 0)
			continue;
		if (found)
			ereport(ERROR,
					errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("option \"%s\" is given more than once", name),
					errhint("Give it once."));
		found = true;
		*value = option->arg ? defGetString(option) : NULL;
	}
	return found;
}

static bool
read_boolean(List *options, const char *name)
{
	const char *value;

	return find_option(options, name, &value) && options_boolean(name, value);
}

static int
read_version(List *options)
{
	const char *value;
	char *end = NULL;
	long version;

	if (!find_option(options, "proto_version", &value))
		return LOGICALREP_PROTO_MIN_VERSION_NUM;
	version = value ? strtol(value, &end, 10) : 0;
	if (value == NULL || end == value || *end != '\0' || version < 0 || version > PG_UINT32_MAX)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"%s\": \"%s\"",
					   "proto_version",
					   value ? value : ""),
				errhint("Use a number from %d to %d.",
						LOGICALREP_PROTO_MIN_VERSION_NUM,
						LOGICALREP_PROTO_MAX_VERSION_NUM));
	if (version < LOGICALREP_PROTO_MIN_VERSION_NUM || version > LOGICALREP_PROTO_MAX_VERSION_NUM)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this server does not support proto_version %ld", version),
				errhint("Use a number from %d to %d.",
						LOGICALREP_PROTO_MIN_VERSION_NUM,
						LOGICALREP_PROTO_MAX_VERSION_NUM));
	return (int) version;
}

static void
require_version(int version, bool wanted, int needed, const char *feature)
{
	if (wanted && version < needed)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("proto_version %d does not have %s", version, feature),
				needed <= LOGICALREP_PROTO_MAX_VERSION_NUM
					? errhint("Use proto_version %d or later.", needed)
					: errhint("It needs a newer server."));
}

/* "options" are DefElems with the names in pgoutput_option_names. */
Protocol
pgoutput_options_parse(List *options)
{
	int version = read_version(options);
	const char *streaming = NULL;
	Protocol protocol = {
		.binary = read_boolean(options, "binary"),
		.two_phase = read_boolean(options, "two_phase"),
	};

	protocol.parallel = find_option(options, "streaming", &streaming) && streaming != NULL &&
						pg_strcasecmp(streaming, "parallel") == 0;
	protocol.streaming = protocol.parallel || read_boolean(options, "streaming");

	require_version(version, protocol.parallel, PARALLEL_VERSION, "parallel streaming");
	require_version(version, protocol.streaming, LOGICALREP_PROTO_STREAM_VERSION_NUM, "streaming");
	require_version(version,
					protocol.two_phase,
					LOGICALREP_PROTO_TWOPHASE_VERSION_NUM,
					"two-phase commit");
	return protocol;
}

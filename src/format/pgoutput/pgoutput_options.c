/*
 * pgoutput_options.c
 *		The options that choose a version and the features of the protocol.
 *
 * pgoutput's other options, for publications, messages and origins, mean the
 * same in every format.
 */
#include "postgres.h"

#include "replication/logicalproto.h"

#include "format/pgoutput/pgoutput_options.h"

/* The first with parallel streaming.  The headers of 15 lack it, and stop at 3. */
#define PARALLEL_VERSION 4

/* Reads proto_version.  As in pgoutput, a number that is out of range has its own SQLSTATE. */
static void
read_version(const char *name, const char *value, void *field)
{
	const char *text = value != NULL ? value : "";
	char *end;
	long version = strtol(text, &end, 10);
	char *hint = psprintf("Use a number from %d to %d.",
						  LOGICALREP_PROTO_MIN_VERSION_NUM,
						  LOGICALREP_PROTO_MAX_VERSION_NUM);

	if (end == text || *end != '\0' || version < 0 || version > PG_UINT32_MAX)
		option_reject_value(ERRCODE_INVALID_PARAMETER_VALUE, name, text, hint);
	if (version < LOGICALREP_PROTO_MIN_VERSION_NUM || version > LOGICALREP_PROTO_MAX_VERSION_NUM)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this server does not support proto_version %ld", version),
				errhint("%s", hint));
	pfree(hint);
	*(int *) field = (int) version;
}

/* Reads a StreamingMode: "parallel", or any spelling of a Boolean. */
static void
read_streaming(const char *name, const char *value, void *field)
{
	StreamingMode *mode = field;

	if (value != NULL && pg_strcasecmp(value, "parallel") == 0)
		*mode = STREAMING_PARALLEL;
	else
		*mode = option_parse_boolean(name, value) ? STREAMING_ON : STREAMING_OFF;
}

/* clang-format off */
#define OPTION(name_, field, type_) \
	.name = (name_), .type = (type_), .format_specific = true, \
	.offset = offsetof(PgoutputOptions, field)

const OptionSpec pgoutput_option_specs[] = {
	{OPTION("proto_version", version, OPTION_CUSTOM), .read = read_version, .default_value = "1"},
	{OPTION("binary", binary, OPTION_BOOLEAN)},
	{OPTION("streaming", streaming, OPTION_CUSTOM), .read = read_streaming},
	{OPTION("two_phase", two_phase, OPTION_BOOLEAN)},
	{NULL},
};
/* clang-format on */

/* Says how to get a protocol version.  For use inside ereport(). */
static int
errhint_version(int needed)
{
	if (needed > LOGICALREP_PROTO_MAX_VERSION_NUM)
		return errhint("It needs a newer server.");
	return errhint("Use proto_version %d or later.", needed);
}

/* Rejects features that the chosen version of the protocol lacks. */
void
pgoutput_options_check(const PgoutputOptions *options)
{
	int version = options->version;

	if (options->streaming == STREAMING_PARALLEL && version < PARALLEL_VERSION)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("proto_version %d does not have parallel streaming", version),
				errhint_version(PARALLEL_VERSION));
	if (options->streaming != STREAMING_OFF && version < LOGICALREP_PROTO_STREAM_VERSION_NUM)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("proto_version %d does not have streaming", version),
				errhint_version(LOGICALREP_PROTO_STREAM_VERSION_NUM));
	if (options->two_phase && version < LOGICALREP_PROTO_TWOPHASE_VERSION_NUM)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("proto_version %d does not have two-phase commit", version),
				errhint_version(LOGICALREP_PROTO_TWOPHASE_VERSION_NUM));
}

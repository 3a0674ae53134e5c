/*
 * check.c
 *		filterdecode check: what a rule will send, and what will fail.
 */
#include "postgres_fe.h"

#include "commands/commands.h"
#include "source/feed.h"

/* A session of "filterdecode check".  If it has to create the extension, that is rolled back. */
void
command_check(void *arg)
{
	Invocation *invocation = arg;
	Source *source = source_connect(&invocation->source);

	db_exec(source->db, "BEGIN");
	source_install_extension(source);
	source->options = invocation->options;
	invocation->status = feed_check(source, true) ? EXIT_SUCCESS : EXIT_DIFFERENT;
	db_exec(source->db, "ROLLBACK");
}

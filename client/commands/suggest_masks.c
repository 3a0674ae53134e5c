/*
 * suggest_masks.c
 *		filterdecode suggest-masks: a draft of option "masks".
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "commands/commands.h"
#include "source/source.h"

/*
 * A session of "filterdecode suggest-masks".  If it has to create the extension, that is
 * rolled back.
 */
void
command_suggest_masks(void *arg)
{
	Invocation *invocation = arg;
	Source *source = source_connect(&invocation->source);

	db_exec(source->db, "BEGIN");
	source_install_extension(source);
	puts(db_value(source->db,
				  "SELECT rtrim(filterdecode.suggest_masks(VARIADIC $1::text[]), E'\\n')",
				  array_text(invocation->options)));
	db_exec(source->db, "ROLLBACK");
}

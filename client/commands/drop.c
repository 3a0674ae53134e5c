/*
 * drop.c
 *		filterdecode drop: gives a copy up, and leaves the target's data.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "commands/existing_copy.h"
#include "postgres/state.h"
#include "source/feed.h"

/* The argument and the result of connect_target(). */
typedef struct Connection
{
	Invocation *invocation;
	Source *source;
	PgTarget *target;
} Connection;

/* For attempt(). */
static void
connect_target(void *arg)
{
	Connection *connection = arg;

	connection->target = pg_target_connect(&connection->invocation->target, connection->source);
}

/* Drops the slot and the feed of a target that is gone, or was made anew. */
void
drop_orphan(Source *source, const char *slot)
{
	feed_use(source, slot);
	if (!source_slot(source).exists && !feed_exists(source, (List){0}))
		fail(.message =
				 pool_printf("the target has no copy, and the source has no slot \"%s\"", slot));
	if (source_slot(source).is_active)
		fail(.message = pool_printf("slot \"%s\" is in use, but not by this target", slot));
	feed_drop(source);
}

/* A session of "filterdecode drop". */
void
command_drop(void *arg)
{
	Invocation *invocation = arg;
	Connection connection = {invocation, source_connect(&invocation->source)};
	PgTarget *target;

	if (!attempt(connect_target, &connection))
	{
		failure.hint = "If the target is gone for good, name its slot with --slot.";
		if (failure.kind != FAILURE_ERROR || invocation->slot == NULL)
			failure_raise(&failure);
		pg_log_warning("%s", failure.message);
	}
	if ((target = connection.target) != NULL)
		state_lock_for_a_while(target);
	if (target == NULL || target->state.phase == PHASE_NONE)
		drop_orphan(connection.source,
					invocation->slot ? invocation->slot : state_default_slot(target));
	else
	{
		copy_identify(invocation, target);
		copy_end(target);
	}
	pg_log_info("dropped slot \"%s\"; the target keeps its data", connection.source->slot);
}

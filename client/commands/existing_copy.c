/*
 * existing_copy.c
 *		What the commands share: finding a copy again, and ending it.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "commands/existing_copy.h"
#include "postgres/stale.h"
#include "postgres/state.h"
#include "source/feed.h"

/* Connects to both databases. */
PgTarget *
copy_connect(Invocation *invocation)
{
	return pg_target_connect(&invocation->target, source_connect(&invocation->source));
}

/* Takes the slot's name from the state that was read, and fails if that is of another source. */
void
copy_identify(const Invocation *invocation, PgTarget *target)
{
	const State *state = &target->state;
	Source *source = target->source;

	if (state->phase == PHASE_NONE)
		fail(.message = "the target has no copy", .hint = "Start one with \"filterdecode copy\".");
	if (invocation->slot != NULL && strcmp(invocation->slot, state->slot) != 0)
		fail(.message = pool_printf("the target's copy uses slot \"%s\"", state->slot),
			 .hint = "Leave out --slot.");
	if (!text_equal(state->source_system, source_system(source)) ||
		!text_equal(state->source_database, source_database_oid(source)))
		fail(.message = "the target is a copy of another database");
	feed_use(source, state->slot);
}

/* Fails unless the copy is one that follows its source. */
void
copy_require_loaded(const PgTarget *target)
{
	if (target->state.phase == PHASE_ENDED)
		fail(.message = "the copy has ended, but its slot may be left",
			 .hint = "Run \"filterdecode drop\".");
	if (target->state.phase != PHASE_FOLLOW)
		fail(.message = "the copy's first load is not complete",
			 .hint = "Run \"filterdecode copy\" to complete it.");
}

/*
 * Gets an identified copy ready for events.  If changes may have been missed, as after
 * a failover or a restore of either side, every table is compared and repaired.
 */
void
copy_reopen(PgTarget *target, bool may_replace_slot)
{
	Source *source = target->source;
	const char *timeline = source_timeline(source);
	Slot slot = source_slot(source);
	const char *gap = source_find_gap(source,
									  slot,
									  target->base.position,
									  text_equal(timeline, target->state.source_timeline));

	source_refuse_foreign_slot(source, slot);
	if (gap != NULL && !may_replace_slot)
		fail(.message = pool_printf("the copy may have missed changes, as %s", gap),
			 .hint = "Run \"filterdecode copy\", which repairs it.");
	pg_target_prepare(target);
	if (gap == NULL)
		return;

	pg_log_warning("%s, so every table will be compared and repaired", gap);
	stale_mark_all(target, gap);
	source_drop_slot(source);
	state_set_position(target, source_create_slot(source), timeline);
}

/* Removes all traces of the copy but its data.  After an interruption it can be called again. */
void
copy_end(PgTarget *target)
{
	state_set_phase(target, PHASE_ENDED);
	feed_drop(target->source);
	state_drop(target);
}

/*
 * copy.c
 *		filterdecode copy: makes a copy or finds it again, and follows the source.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/quote.h"
#include "commands/existing_copy.h"
#include "postgres/dump.h"
#include "postgres/load.h"
#include "postgres/stale.h"
#include "postgres/state.h"
#include "postgres/upkeep.h"
#include "source/feed.h"

/* How often --once lets migrations overtake it before it leaves indexes and the like to a later
 * run. */
#define MAX_SCHEMA_TRIES 5

/* What outlasts a session. */
static struct
{
	bool has_rule; /* the command line's options, if any, are the copy's */
	bool has_announced;
	XLogRecPtr goal; /* of --once */
	int schema_tries;
} run;

/* Checks the command line's rule, and makes it the source's if it passes.  Else changes nothing. */
static bool
adopt_rule(Invocation *invocation, Source *source)
{
	db_exec(source->db, "BEGIN");
	source_install_extension(source);
	feed_use_options(source, invocation->options);
	if (!feed_check(source, false))
	{
		pg_log_error("the rule does not pass its check, so nothing was changed");
		invocation->status = EXIT_DIFFERENT;
		return false;
	}
	(void) describe_tables(source, source->db);
	return true;
}

/* Claims an empty target and a slot's name.  Returns false if the rule fails its check. */
static bool
start_copy(Invocation *invocation, PgTarget *target)
{
	Source *source = target->source;
	const char *timeline = source_timeline(source);

	source->slot = invocation->slot ? invocation->slot : state_default_slot(target);
	state_require_empty(target);
	dump_require_version(source);
	if (source_slot(source).exists)
		fail(.message = pool_printf("the source already has a slot \"%s\"", source->slot),
			 .hint =
				 "If it is left from an earlier copy to this target, run \"filterdecode drop\". Otherwise choose a name with --slot.");
	if (!adopt_rule(invocation, source))
		return false;
	db_exec(source->db, "COMMIT");
	state_create(target, timeline, invocation->options);
	return true;
}

/* Finds the copy again, and gives it the command line's rule.  False if that fails its check. */
static bool
resume_copy(Invocation *invocation, PgTarget *target)
{
	Source *source = target->source;

	copy_identify(invocation, target);
	if (target->state.phase == PHASE_ENDED)
		copy_require_loaded(target);
	feed_use_options(source, target->state.options);
	if (run.has_rule || invocation->options.count == 0 ||
		strcmp(array_text(invocation->options), array_text(source->rule)) == 0)
		return true;

	if (!adopt_rule(invocation, source))
		return false;
	db_exec(source->db, "COMMIT");
	if (target->state.phase != PHASE_NEW)
		stale_insert(target->db, (QualifiedName){0}, STALE_DUE, "the rule has changed");
	state_set_options(target, invocation->options);
	return true;
}

/* For --once: brings the target up to the goal, and if migrations allow it its whole schema. */
static void
catch_up(PgTarget *target, Follower *follower)
{
	while (run.schema_tries++ < MAX_SCHEMA_TRIES)
		if (upkeep_now(target, follower))
			return;
	follow_until(follower, run.goal);
}

/* A session of "filterdecode copy". */
void
command_copy(void *arg)
{
	Invocation *invocation = arg;
	PgTarget *target = copy_connect(invocation);
	Phase phase;
	Follower *follower;

	state_lock_to_follow(target);
	if (run.has_rule && (target->state.phase == PHASE_NONE || target->state.phase == PHASE_ENDED))
	{
		pg_log_info("another command has ended the copy");
		return;
	}
	if (!(target->state.phase == PHASE_NONE ? start_copy : resume_copy)(invocation, target))
		return;
	run.has_rule = true;
	if (invocation->once && run.goal == InvalidXLogRecPtr)
		run.goal = source_reachable_position(target->source);

	if ((phase = target->state.phase) == PHASE_NEW)
	{
		pg_target_prepare(target);
		load_start(target, invocation->jobs);
	}
	else
		copy_reopen(target, true);
	follower = follow_create(target->source, &target->base);
	if (phase == PHASE_LOAD)
		load_resume(target, follower, invocation->jobs);

	if (invocation->once)
	{
		/* A load's snapshot is already past the goal. */
		if (phase == PHASE_FOLLOW)
			catch_up(target, follower);
		follow_stop(follower);
		return;
	}
	if (!run.has_announced)
		pg_log_info("following the source through slot \"%s\"", target->source->slot);
	run.has_announced = true;
	follow_forever(follower);
}

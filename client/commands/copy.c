/*
 * copy.c
 *		filterdecode copy: makes a copy or finds it again, and follows the source.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "commands/existing_copy.h"
#include "postgres/dump.h"
#include "postgres/load.h"
#include "postgres/state.h"
#include "postgres/upkeep.h"
#include "source/feed.h"

/*
 * How often --once lets migrations overtake it before it leaves indexes and the like to a
 * later run.
 */
#define MAX_SCHEMA_TRIES 5

/* What outlasts a session. */
static struct
{
	bool has_rule; /* the command line's options, if any, are the copy's */
	bool has_announced;
	XLogRecPtr goal; /* of --once */
	int schema_tries;
} run;

/* Warns if the source may take the program for a synchronous standby, which it cannot decline. */
static void
warn_if_synchronous(const Source *source)
{
	if (!db_is_true(source->db, "SELECT current_setting('synchronous_standby_names') LIKE '%*%'"))
		return;
	pg_log_warning("the source's commits can come to wait seconds for this copy");
	pg_log_warning_hint("Name the standbys in its synchronous_standby_names, in place of \"*\".");
}

/*
 * Makes the command line's options the feed, or without any leaves the feed that
 * there is.  If the result fails its check, this changes nothing and returns false.
 */
bool
copy_adopt_rule(Invocation *invocation, Source *source)
{
	db_exec(source->db, "BEGIN");
	source_install_extension(source);
	if (!feed_exists(source, invocation->options))
		feed_set(source, invocation->options);
	else if (invocation->options.count == 0)
		pg_log_info("using the rule that the source has as feed \"%s\"", source->slot);
	if (!feed_check(source, false))
	{
		pg_log_error("the rule does not pass its check, so nothing was changed");
		invocation->status = EXIT_DIFFERENT;
		return false;
	}
	(void) describe_tables(source, source->db);
	warn_if_synchronous(source);
	db_exec(source->db, "COMMIT");
	return true;
}

/* Claims an empty target and a slot's name.  Returns false if the rule fails its check. */
static bool
start_copy(Invocation *invocation, PgTarget *target)
{
	Source *source = target->source;
	const char *timeline = source_timeline(source);

	feed_use(source, invocation->slot ? invocation->slot : state_default_slot(target));
	state_require_empty(target);
	dump_require_version(source);
	if (source_slot(source).exists)
		fail(.message = pool_printf("the source already has a slot \"%s\"", source->slot),
			 .hint =
				 "If it is left from an earlier copy to this target, run \"filterdecode drop\". Otherwise choose a name with --slot.");
	if (!copy_adopt_rule(invocation, source))
		return false;
	source_report_uncopied(source);
	state_create(target, timeline);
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
	if (feed_exists(source, run.has_rule ? (List){0} : invocation->options))
		return true;

	/* Without its rule, a masked copy must not become a full one. */
	if (run.has_rule || invocation->options.count == 0)
		fail(.message =
				 pool_printf("the source has lost feed \"%s\", which held the rule", source->slot),
			 .hint = "Give the rule again with -o, or call filterdecode.set_feed().");
	return copy_adopt_rule(invocation, source);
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

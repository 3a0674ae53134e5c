/*
 * side_effect.c
 *		Lets a plan be built ahead of its time, provided that nobody can tell.
 *
 * Reading the rules can warn, and can change what the stream remembers of names.
 * The prefilter reads them for rows that may never commit, so it forbids both.
 */
#include "postgres.h"

#include "base/side_effect.h"

static bool forbidden;

/* Whoever forbids them must catch the error, and allow them again. */
void
side_effects_forbid(bool forbid)
{
	forbidden = forbid;
}

/* Call before such a warning or change.  try_catch() lets the error through. */
void
side_effect_check(void)
{
	if (forbidden)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg_internal("the rules cannot be read without a side effect"));
}

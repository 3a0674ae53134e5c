/*
 * commands.h
 *		The program's commands.
 */
#ifndef FILTERDECODE_COMMANDS_H
#define FILTERDECODE_COMMANDS_H

#include "base/db.h"

/* The command line, and the outcome. */
typedef struct Invocation
{
	Endpoint source;
	Endpoint target;
	List options; /* of -o, as names and values in turn */
	const char *slot; /* or NULL */
	int jobs;
	bool once;
	bool repair;

	int status; /* for exit(), unless the command fails */
} Invocation;

/* Each is a session that takes the Invocation.  See session.c. */
extern void command_check(void *arg);
extern void command_copy(void *arg);
extern void command_drop(void *arg);
extern void command_finish(void *arg);
extern void command_status(void *arg);
extern void command_suggest_masks(void *arg);
extern void command_verify(void *arg);

#endif

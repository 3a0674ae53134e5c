/*
 * commands.h
 *		The program's commands.
 */
#ifndef FILTERDECODE_COMMANDS_H
#define FILTERDECODE_COMMANDS_H

#include "source/source.h"

typedef enum TargetKind
{
	TARGET_POSTGRES,
	TARGET_FILES,
	TARGET_KAFKA,
} TargetKind;

/* The command line, and the outcome. */
typedef struct Invocation
{
	Endpoint source;
	Endpoint target;
	TargetKind target_kind;
	List options; /* of -o, as names and values in turn */
	List kafka_settings; /* of -X, likewise */
	int64 rotate_size; /* or -1 */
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

/* The same for files and Kafka. */
extern void sink_command_copy(void *arg);
extern void sink_command_drop(void *arg);
extern void sink_command_status(void *arg);

/* Steps that do not depend on the kind of target. */
extern bool copy_adopt_rule(Invocation *invocation, Source *source);
extern void drop_orphan(Source *source, const char *slot);
extern void status_print_field(const char *label, const char *value);
extern void status_print_slot(const Source *source, XLogRecPtr position);

#endif

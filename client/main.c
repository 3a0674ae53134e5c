/*
 * main.c
 *		The filterdecode program: its command line.
 */
#include "postgres_fe.h"

#include "common/logging.h"
#include "getopt_long.h"

#include "commands/commands.h"
#include "commands/option.h"
#include "files/file_sink.h"
#include "kafka/kafka_sink.h"
#include "loop/session.h"
#include "postgres/dump.h"

#define DEFAULT_JOBS 4
#define MAX_JOBS 64

/* Each option has a letter here, though only some can be given by it. */
static const struct option long_options[] = {
	{"help", no_argument, NULL, 'h'},
	{"jobs", required_argument, NULL, 'j'},
	{"kafka", required_argument, NULL, 'X'},
	{"once", no_argument, NULL, '1'},
	{"option", required_argument, NULL, 'o'},
	{"repair", no_argument, NULL, 'r'},
	{"rotate-size", required_argument, NULL, 'z'},
	{"slot", required_argument, NULL, 'S'},
	{"version", no_argument, NULL, 'V'},
	{NULL},
};

typedef struct Command
{
	const char *name;
	void (*session)(void *invocation);
	bool has_target;
	const char *letters; /* of its options */
	void (*sink_session)(void *invocation); /* for files and Kafka, or NULL */
} Command;

static const Command commands[] = {
	{"check", command_check, false, "o"},
	{"copy", command_copy, true, "1joSXz", sink_command_copy},
	{"drop", command_drop, true, "SX", sink_command_drop},
	{"finish", command_finish, true, "S"},
	{"status", command_status, true, "SX", sink_command_status},
	{"suggest-masks", command_suggest_masks, false, "o"},
	{"verify", command_verify, true, "orS"},
};

/* Prints the help, and ends the program. */
static _Noreturn void
show_help(void)
{
	printf(
		"filterdecode keeps a live copy of a PostgreSQL database, or of a filtered and masked part.\n"
		"\n"
		"Usage:\n"
		"  filterdecode copy SOURCE TARGET [-o ...] [-j N] [--once]\n"
		"      create the target's schema, load it, and follow the source; run again, it resumes\n"
		"  filterdecode verify SOURCE TARGET [--repair]\n"
		"      compare the target with the rule's result, while writes go on\n"
		"  filterdecode finish SOURCE TARGET\n"
		"      cut over: catch up, set sequences, verify, and drop the slot\n"
		"  filterdecode status SOURCE TARGET\n"
		"      show the lag, the rows and the stale tables\n"
		"  filterdecode drop SOURCE TARGET\n"
		"      give the copy up, and leave the target's data\n"
		"  filterdecode check SOURCE [-o ...]\n"
		"      show what a rule will send, and what will fail\n"
		"  filterdecode suggest-masks SOURCE [-o ...]\n"
		"      print a draft of option \"masks\"\n"
		"\n"
		"SOURCE and TARGET are connection strings, such as \"host=staging dbname=shop\".\n"
		"For copy, status and drop, TARGET can also be dir:PATH or kafka://HOST:PORT/TOPIC-PREFIX.\n"
		"\n"
		"Options:\n"
		"  -o, --option=NAME[=VALUE]  an option of the plugin; NAME=@FILE reads VALUE from a file\n"
		"  -j, --jobs=N               tables to load at a time (default: %d)\n"
		"      --once                 end when the target has all that was committed before\n"
		"      --repair               change the rows that differ\n"
		"  -S, --slot=NAME            the replication slot (default: a name made from TARGET)\n"
		"      --rotate-size=SIZE     rotate a file of dir: at that size, such as 100MB\n"
		"  -X, --kafka=NAME=VALUE     a setting of librdkafka; NAME=@FILE reads VALUE from a file\n"
		"  -V, --version              show the version\n"
		"  -?, --help                 show this help\n"
		"\n"
		"The exit status is 0 if done or equal, 1 after a difference or a failed check, and 2 after\n"
		"any other error.\n",
		DEFAULT_JOBS);
	exit(EXIT_SUCCESS);
}

/* Prints the version, and ends the program. */
static _Noreturn void
show_version(void)
{
	puts("filterdecode " FILTERDECODE_VERSION " (PostgreSQL " PG_MAJORVERSION ")");
	exit(EXIT_SUCCESS);
}

/* Refuses the command line.  No message quotes an argument that could be a connection string. */
static _Noreturn void
refuse(const char *message)
{
	fail(.message = message, .hint = "Try \"filterdecode --help\" for more information.");
}

/* Looks a command up. */
static const Command *
find_command(const char *name)
{
	for (size_t i = 0; i < lengthof(commands); i++)
		if (strcmp(name, commands[i].name) == 0)
			return &commands[i];
	refuse(strpbrk(name, "=:") ? "the first argument must be a command"
							   : pool_printf("unrecognized command \"%s\"", name));
}

/* Reads the argument of --jobs. */
static int
parse_jobs(const char *text)
{
	char *end;
	long jobs = strtol(text, &end, 10);

	if (*end != '\0' || jobs < 1 || jobs > MAX_JOBS)
		refuse(pool_printf("--jobs must be a number from 1 to %d", MAX_JOBS));
	return (int) jobs;
}

/* Reads the argument of --slot.  The server would refuse a bad one only after we have stored it. */
static const char *
parse_slot(const char *text)
{
	size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");

	if (length == 0 || length >= NAMEDATALEN || text[length] != '\0')
		refuse("a slot's name must be 1 to 63 lower-case letters, digits or underscores");
	return text;
}

/* Reads the argument of --rotate-size. */
static int64
parse_size(const char *text)
{
	static const char *const units[] = {"", "kB", "MB", "GB"};
	char *unit;
	int64 size = strtoll(text, &unit, 10);

	for (size_t i = 0; i < lengthof(units); i++)
		if (unit > text && size >= 0 && size <= PG_INT64_MAX >> (10 * i) &&
			pg_strcasecmp(unit, units[i]) == 0)
			return size << (10 * i);
	refuse("--rotate-size must be a number of bytes, or of kB, MB or GB");
}

/* Tells the kinds of target apart, and refuses what does not go with this one. */
static TargetKind
parse_target(const Command *command, const char *target, const char *given)
{
	TargetKind kind = TARGET_POSTGRES;

	if (target != NULL && strncmp(target, FILES_SCHEME, strlen(FILES_SCHEME)) == 0)
		kind = TARGET_FILES;
	else if (target != NULL && strncmp(target, KAFKA_SCHEME, strlen(KAFKA_SCHEME)) == 0)
		kind = TARGET_KAFKA;

	if (kind != TARGET_POSTGRES && command->sink_session == NULL)
		fail(.message = pool_printf("\"%s\" needs a PostgreSQL target", command->name),
			 .hint = "To end a copy to files or Kafka, run \"copy --once\" and then \"drop\".");
	if (kind != TARGET_POSTGRES && strchr(given, 'j') != NULL)
		refuse("--jobs is only for a PostgreSQL target");
	if (kind != TARGET_FILES && strchr(given, 'z') != NULL)
		refuse("--rotate-size is only for a " FILES_SCHEME " target");
	if (kind != TARGET_KAFKA && strchr(given, 'X') != NULL)
		refuse("-X is only for a " KAFKA_SCHEME " target");
	return kind;
}

/* Reads the options, and returns the letters of those that were given. */
static const char *
parse_options(int argc, char **argv, Invocation *invocation)
{
	StringInfo given = pool_string();
	int letter;

	while ((letter = getopt_long(argc, argv, "j:o:S:VX:", long_options, NULL)) != -1)
	{
		appendStringInfoChar(given, (char) letter);
		if (letter == 'h')
			show_help();
		else if (letter == 'V')
			show_version();
		else if (letter == 'j')
			invocation->jobs = parse_jobs(optarg);
		else if (letter == 'o')
			option_parse(&invocation->options, optarg);
		else if (letter == 'S')
			invocation->slot = parse_slot(optarg);
		else if (letter == 'X')
			option_parse(&invocation->kafka_settings, optarg);
		else if (letter == 'z')
			invocation->rotate_size = parse_size(optarg);
		else if (letter == '1')
			invocation->once = true;
		else if (letter == 'r')
			invocation->repair = true;
		else
			refuse("invalid command line");
	}
	return given->data;
}

/* Reads the whole command line. */
static const Command *
parse_arguments(int argc, char **argv, Invocation *invocation)
{
	const Command *command;
	const char *given;

	if (argc > 1 && strcmp(argv[1], "-?") == 0)
		show_help();
	given = parse_options(argc, argv, invocation);
	if (optind == argc)
		refuse("no command is given");
	command = find_command(argv[optind++]);
	for (const struct option *option = long_options; option->name != NULL; option++)
		if (strchr(given, option->val) != NULL && strchr(command->letters, option->val) == NULL)
			refuse(pool_printf("\"%s\" has no option --%s", command->name, option->name));
	if (argc - optind != 1 + command->has_target)
		refuse(pool_printf("\"%s\" takes %s; put a connection string that has spaces in quotes",
						   command->name,
						   command->has_target ? "a source and a target" : "a source"));

	invocation->source = (Endpoint){"source", argv[optind]};
	invocation->target = (Endpoint){"target", argv[optind + 1]};
	invocation->target_kind = parse_target(command, argv[optind + 1], given);
	return command;
}

int
main(int argc, char **argv)
{
	Invocation invocation = {.jobs = DEFAULT_JOBS, .rotate_size = -1};
	const Command *command;
	void (*session)(void *);
	bool is_endless;

	pg_logging_init(argv[0]);
	pool_push();
	command = parse_arguments(argc, argv, &invocation);
	session = invocation.target_kind == TARGET_POSTGRES ? command->session : command->sink_session;
	dump_locate(argv[0]);
	interrupt_install();

	/* A signal is the one way to end a copy that follows, and so no error. */
	is_endless = command->session == command_copy && !invocation.once;
	if (!session_run(session, &invocation, is_endless) && !(is_endless && interrupted))
		failure_raise(&failure);
	if (fflush(stdout) != 0 || ferror(stdout))
		fail(.message = pool_printf("could not write the output: %m"));
	return invocation.status;
}

/*
 * expr_literal.c
 *		Reads the string literals of a rule's text.
 *
 * The text is parsed again at every start and after many kinds of DDL, so a
 * literal must have the same value each time.  It is read under fixed settings,
 * and where the reader's own SQL would read it otherwise, the reader is told.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"

#include "base/time_zone.h"
#include "expr/eval_scope.h"
#include "expr/expr_literal.h"
#include "expr/expr_safety.h"
#include "lookup/type_components.h"

typedef struct LiteralInput
{
	ParseState *pstate;
	Const *literal; /* of type unknown */
	Oid type;
	int32 typmod;
	CoercionContext coercion;
	List *rowtypes;
	Node *result;
} LiteralInput;

/* Returns the settings under which literals are read.  Without "options" there is no warning. */
LiteralSettings
expr_literal_settings(const Options *options)
{
	return (LiteralSettings){
		.time_zone = options && options->time_zone ? options->time_zone : time_zone_utc(),
		.session_zone = options && !options->time_zone ? time_zone_of_session() : NULL,
		.session_date_order =
			options && options->is_stored ? DATEORDER_MDY : date_order_of_session(),
	};
}

/* Runs the type's input function; a callback for eval_scope_run(). */
static void
run_input_function(void *arg)
{
	LiteralInput *input = arg;

	input->result = coerce_type(input->pstate,
								(Node *) input->literal,
								UNKNOWNOID,
								input->type,
								input->typmod,
								input->coercion,
								COERCE_IMPLICIT_CAST,
								input->literal->location);
}

/* Returns the literal's value in the given zone. */
static Node *
read_in_zone(LiteralInput *input, pg_tz *zone)
{
	EvalScope scope = {zone, input->type >= FirstNormalObjectId, input->rowtypes};

	eval_scope_run(&scope, run_input_function, input);
	return input->result;
}

/* Refuses a literal whose value depends on the order of day and month. */
static void
refuse_ambiguous_date(const LiteralInput *input)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_DATETIME_FORMAT),
			errmsg("date in literal '%s' is ambiguous or out of range",
				   DatumGetCString(input->literal->constvalue)),
			errdetail("Rules are read with DateStyle MDY, but this session has another order."),
			errhint("Write the date as YYYY-MM-DD."),
			parser_errposition(input->pstate, input->literal->location));
}

/* Refuses the literal unless it has the same value in the given date order as in ours. */
static void
check_date_order(LiteralInput *input, pg_tz *zone, int order)
{
	MemoryContext context = CurrentMemoryContext;
	volatile bool same = false;

	Assert(DateOrder == DATEORDER_MDY);
	PG_TRY();
	{
		Node *ours = read_in_zone(input, zone);

		DateOrder = order;
		same = equal(ours, read_in_zone(input, zone));
		DateOrder = DATEORDER_MDY;
	}
	PG_CATCH();
	{
		/* The server's hint, to change DateStyle, would not help.  We raise another error. */
		DateOrder = DATEORDER_MDY;
		if (geterrcode() != ERRCODE_DATETIME_FIELD_OVERFLOW)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
	}
	PG_END_TRY();

	if (!same)
		refuse_ambiguous_date(input);
}

/*
 * Does the text have a word that stands for the current time or date?  The input
 * of an array, range or row drops quotes and backslashes, even within a word.
 */
static bool
names_current_time(const char *text)
{
	static const char *const words[] = {"now", "today", "tomorrow", "yesterday"};
	char *word = palloc(strlen(text) + 1);
	int length = 0;

	for (const char *at = text;; at++)
	{
		if (isalpha((unsigned char) *at))
			word[length++] = *at;
		else if (*at != '"' && *at != '\\')
		{
			word[length] = '\0';
			for (size_t i = 0; i < lengthof(words); i++)
				if (pg_strcasecmp(word, words[i]) == 0)
					return true;
			if (*at == '\0')
				return false;
			length = 0;
		}
	}
}

/* Can a value of the type hold a date or a time? */
static bool
has_datetime(Oid type)
{
	ListCell *cell;

	foreach (cell, type_components(type))
		if (TypeCategory(lfirst_oid(cell)) == TYPCATEGORY_DATETIME)
			return true;
	return false;
}

/* Refuses a literal with a date or time whose value changes from day to day. */
static void
check_constant(LiteralInput *input, pg_tz *zone)
{
	const char *text = DatumGetCString(input->literal->constvalue);
	const char *hint = NULL;
	long offset;

	if (names_current_time(text))
		hint = "Write out the date or time.";

	/* A time without an offset takes the one that the zone has today. */
	else if (type_contains(input->type, TIMETZOID) && !pg_get_timezone_offset(zone, &offset) &&
			 !equal(read_in_zone(input, pg_tzset_offset(0)),
					read_in_zone(input, pg_tzset_offset(SECS_PER_HOUR))))
		hint = "Write out the offset, as in '12:00+01'.";

	if (hint != NULL)
		expr_refuse(input->pstate,
					input->literal->location,
					psprintf("the changing literal '%s'", text),
					hint);
}

/* Converts a literal of type unknown to a type, after checking that this is safe. */
Node *
expr_literal_coerce(ParseState *pstate, const LiteralSettings *settings, Const *literal, Oid type,
					int32 typmod, CoercionContext coercion)
{
	LiteralInput input = {pstate, literal, type, typmod, coercion};
	Node *result;

	Assert(literal->consttype == UNKNOWNOID);
	input.rowtypes = expr_check_input_type(pstate, literal->location, type).rowtypes;
	if (!has_datetime(type))
		return read_in_zone(&input, settings->time_zone);

	check_constant(&input, settings->time_zone);
	if (settings->session_date_order != DATEORDER_MDY)
		check_date_order(&input, settings->time_zone, settings->session_date_order);
	result = read_in_zone(&input, settings->time_zone);
	if (settings->session_zone != NULL &&
		!equal(result, read_in_zone(&input, settings->session_zone)))
		time_zone_warn_unspecified(settings->session_zone);
	return result;
}

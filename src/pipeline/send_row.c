/*
 * send_row.c
 *		The one path that every row takes, from change to event.
 *
 * A change is judged and projected in full before any of it is written, so one
 * that is rejected leaves no half of a delete and insert behind.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/try_catch.h"
#include "pipeline/on_error.h"
#include "pipeline/send_row.h"

typedef struct SendRowState
{
	OutputState *output;
	const TablePlan *plan;
	RulePlan *rule;
	const Change *change;

	Verdict verdict;
	bool has_old_cells;
	Bitmapset *missing; /* TOAST columns without which it cannot be sent */
	Event event;
} SendRowState;

/* An insert must be whole, while an upsert can say what it leaves unchanged. */
static void
settle_gaps(SendRowState *state, Gaps gaps)
{
	Verdict *verdict = &state->verdict;

	state->missing = gaps.needed;
	if (gaps.unchanged == NULL || verdict->write_kind != EVENT_INSERT)
		return;
	if (state->output->options->upsert && state->change->action == ACTION_UPDATE)
		verdict->write_kind = EVENT_UPSERT;
	else
		state->missing = bms_union(gaps.needed, gaps.unchanged);
}

static inline void
evaluate(void *arg)
{
	SendRowState *state = arg;
	const TablePlan *plan = state->plan;
	const RulePlan *rule = state->rule;
	const Change *change = state->change;
	Verdict *verdict = &state->verdict;

	rowfilter_judge(&rule->filter, change, verdict);
	state->missing = verdict->undecided;

	/* A row that the rule did not admit must not be projected. */
	state->has_old_cells =
		verdict->removes ||
		(verdict->writes && verdict->write_kind != EVENT_INSERT && change->old_row != NULL);
	if (state->has_old_cells)
		columnlist_project_old(&rule->columns, &rule->shape, change, plan->old_cells);
	if (verdict->writes)
		settle_gaps(state,
					columnlist_project_new(&rule->columns,
										   plan->identity,
										   change,
										   plan->new_cells));

	if (verdict->writes && verdict->write_kind == EVENT_UPDATE &&
		state->output->options->skip_unchanged && rule->shape.identity == IDENTITY_FULL)
		verdict->writes = !columnlist_rows_equal(&rule->columns, plan->old_cells, plan->new_cells);
}

static inline int
catch_flags(const OutputState *output, int flags)
{
	return (flags & CATCH_SERVER_ERRORS) && on_error_continues(output) ? flags | CATCH_IN_SUBXACT
																	   : flags;
}

static void
reject(const SendRowState *state, const Problem *problem)
{
	on_error_reject(state->output, state->plan, state->rule, state->change->action, problem);
}

/* An error's text may quote the row, but its format string cannot. */
static void
reject_for_error(const SendRowState *state, ProblemKind kind, const char *what,
				 const ErrorData *error)
{
	const char *pattern = error->message_id ? error->message_id : "%s";
	int length = (int) strcspn(pattern, "%");

	while (length > 0 && strchr(" :\"'(", pattern[length - 1]) != NULL)
		length--;
	reject(state,
		   problem_create(kind,
						  error->sqlerrcode,
						  length == 0 ? what
									  : psprintf("%s (%.*s%s)",
												 what,
												 length,
												 pattern,
												 pattern[length] ? " ..." : "")));
}

static void
write_row(void *arg)
{
	SendRowState *state = arg;

	state->output->format->write_row(state->output->formatter, &state->event);
}

/* Returns false if the change was rejected instead. */
static bool
send_event(SendRowState *state, EventKind kind, const Cell *old_row, const Cell *new_row,
		   Cell route)
{
	OutputState *output = state->output;
	const Format *format = output->format;
	Shape *shape = &state->rule->shape;
	int flags = 0;
	ErrorData *error;
	int start;

	if (shape->encoding_calls_server)
		flags = catch_flags(output,
							CATCH_SERVER_ERRORS |
								(format->features & FORMAT_FIXED_GUCS ? CATCH_FIXED_GUCS : 0));
	state->event =
		(Event){kind, shape, old_row, new_row, route, state->change->resync, shape->leaf};

	output_ensure_begun(output);
	format->before_row(output->formatter, &state->event);
	start = output->writer.buffer.len;
	error = try_catch(write_row, state, flags);
	if (likely(error == NULL))
	{
		format->after_row(output->formatter, &state->event);
		return true;
	}

	writer_rewind(&output->writer, start);
	if (format->row_failed != NULL)
		format->row_failed(output->formatter, error->sqlerrcode);
	reject_for_error(state, PROBLEM_ENCODING, "a value cannot be encoded", error);
	return false;
}

/* The row was judged as the insert that it takes back, so it is known whole. */
static void
send_retraction(SendRowState *state)
{
	const Shape *shape = &state->rule->shape;
	Cell *cells = state->plan->new_cells;
	bool identified = shape->nkey > 0 || shape->identity == IDENTITY_FULL;

	for (int i = 0; i < shape->ncolumns; i++)
		if (!shape->columns[i].in_identity)
			cells[i].state = CELL_UNKNOWN;
	if (identified &&
		!(state->rule->problems[ACTION_DELETE] &&
		  state->rule->problems[ACTION_DELETE]->kind == PROBLEM_IDENTITY_NOT_AS_DECLARED))
		(void) send_event(state, EVENT_DELETE, cells, NULL, state->verdict.new_route);
	else
		output_stale(state->output,
					 state->rule->rule->named,
					 shape->view_name,
					 "a row that has no key changed during the resync");
}

static inline void
send_verdict(SendRowState *state)
{
	const Verdict *verdict = &state->verdict;
	const TablePlan *plan = state->plan;
	const Cell *replaced = state->has_old_cells && !verdict->removes ? plan->old_cells : NULL;

	if (verdict->removes &&
		!send_event(state, EVENT_DELETE, plan->old_cells, NULL, verdict->old_route))
		return;
	if (!verdict->writes)
		return;
	if (unlikely(state->change->retraction))
		send_retraction(state);
	else
		(void)
			send_event(state, verdict->write_kind, replaced, plan->new_cells, verdict->new_route);
}

void
send_row_by_rule(OutputState *output, const TablePlan *plan, RulePlan *rule, const Change *change)
{
	SendRowState state;
	const Problem *problem = rule->problems[change->action];
	ErrorData *error = NULL;

	if (!(rule->actions & ACTION_BIT(change->action)))
		return;
	state.output = output;
	state.plan = plan;
	state.rule = rule;
	state.change = change;

	if (problem == NULL && change->action != ACTION_INSERT)
		problem = replident_check_change(plan->identity, change);
	if (unlikely(problem != NULL))
	{
		reject(&state, problem);
		return;
	}

	if (rule->catch_flags == 0)
		evaluate(&state);
	else
		error = try_catch(evaluate, &state, catch_flags(output, rule->catch_flags));

	if (unlikely(error != NULL))
		reject_for_error(&state, PROBLEM_EXPRESSION, "an expression of the rule failed", error);
	else if (unlikely(state.missing != NULL))
		reject(&state, replident_toast_problem(rule->shape.leaf, state.missing));
	else
		send_verdict(&state);
}

static bool
can_use_filter_index(const TablePlan *plan, const Change *change)
{
	if (plan->filter_index == NULL || (plan->unindexed_actions & ACTION_BIT(change->action)))
		return false;
	if (change->toast != NULL &&
		change->toast[filter_index_column(plan->filter_index) - 1] == CELL_UNKNOWN)
		return false;
	return change->action == ACTION_INSERT ||
		   replident_check_change(plan->identity, change) == NULL;
}

void
send_row(OutputState *output, const TablePlan *plan, const Change *change)
{
	const int *found = NULL;
	int count = can_use_filter_index(plan, change)
					? filter_index_find(plan->filter_index, change, &found)
					: plan->nrules;

	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		send_row_by_rule(output, plan, &plan->rules[found ? found[i] : i], change);
	}
}

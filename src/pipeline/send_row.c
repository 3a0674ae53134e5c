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

typedef struct Delivery
{
	Stream *stream;
	const TablePlan *plan;
	RulePlan *rule;
	const Change *change;

	Verdict verdict;
	bool has_old_cells;
	Bitmapset *missing; /* TOAST columns without which it cannot be sent */
	Event event;
} Delivery;

/* An insert must be whole, while an upsert can say what it leaves unchanged. */
static void
settle_gaps(Delivery *delivery, Gaps gaps)
{
	Verdict *verdict = &delivery->verdict;

	delivery->missing = gaps.needed;
	if (gaps.unchanged == NULL || verdict->write_kind != EVENT_INSERT)
		return;
	if (delivery->stream->options->upsert && delivery->change->action == ACTION_UPDATE)
		verdict->write_kind = EVENT_UPSERT;
	else
		delivery->missing = bms_union(gaps.needed, gaps.unchanged);
}

static inline void
evaluate(void *arg)
{
	Delivery *delivery = arg;
	const TablePlan *plan = delivery->plan;
	const RulePlan *rule = delivery->rule;
	const Change *change = delivery->change;
	Verdict *verdict = &delivery->verdict;

	rowfilter_judge(&rule->filter, change, verdict);
	delivery->missing = verdict->undecided;

	/* A row that the rule did not admit must not be projected. */
	delivery->has_old_cells =
		verdict->removes ||
		(verdict->writes && verdict->write_kind != EVENT_INSERT && change->old_row != NULL);
	if (delivery->has_old_cells)
		columnlist_project_old(&rule->columns, &rule->shape, change, plan->old_cells);
	if (verdict->writes)
		settle_gaps(delivery,
					columnlist_project_new(&rule->columns,
										   plan->identity,
										   change,
										   plan->new_cells));

	if (verdict->writes && verdict->write_kind == EVENT_UPDATE &&
		delivery->stream->options->skip_unchanged && rule->shape.identity == IDENTITY_FULL)
		verdict->writes = !columnlist_rows_equal(&rule->columns, plan->old_cells, plan->new_cells);
}

static inline int
guard_flags(const Stream *stream, int flags)
{
	return (flags & GUARD_SERVER_CODE) && reject_carries_on(stream) ? flags | GUARD_CARRY_ON
																	: flags;
}

static void
reject(const Delivery *delivery, const Problem *problem)
{
	reject_change(delivery->stream,
				  delivery->plan,
				  delivery->rule,
				  delivery->change->action,
				  problem);
}

/* An error's text may quote the row, but its format string cannot. */
static void
reject_for_error(const Delivery *delivery, ProblemKind kind, const char *what,
				 const ErrorData *error)
{
	const char *pattern = error->message_id ? error->message_id : "%s";
	int length = (int) strcspn(pattern, "%");

	while (length > 0 && strchr(" :\"'(", pattern[length - 1]) != NULL)
		length--;
	reject(delivery,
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
	Delivery *delivery = arg;

	delivery->stream->format->write_row(delivery->stream->formatter, &delivery->event);
}

/* Returns false if the change was rejected instead. */
static bool
send_event(Delivery *delivery, EventKind kind, const Cell *old_row, const Cell *new_row, Cell route)
{
	Stream *stream = delivery->stream;
	const Format *format = stream->format;
	Shape *shape = &delivery->rule->shape;
	int flags = 0;
	ErrorData *error;
	int start;

	if (shape->encoding_calls_server)
		flags =
			guard_flags(stream,
						GUARD_SERVER_CODE | (format->features & FORMAT_PINNED ? GUARD_PINNED : 0));
	delivery->event = (Event){kind, shape, old_row, new_row, route, delivery->change->resync};

	stream_ensure_begun(stream);
	format->before_row(stream->formatter, &delivery->event);
	start = stream->writer.buffer.len;
	error = guard_run(write_row, delivery, flags);
	if (likely(error == NULL))
	{
		format->after_row(stream->formatter, &delivery->event);
		return true;
	}

	writer_rewind(&stream->writer, start);
	if (format->row_failed != NULL)
		format->row_failed(stream->formatter, error->sqlerrcode);
	reject_for_error(delivery, PROBLEM_ENCODING, "a value cannot be encoded", error);
	return false;
}

/* The row was judged as the insert that it takes back, so it is known whole. */
static void
send_retraction(Delivery *delivery)
{
	const Shape *shape = &delivery->rule->shape;
	Cell *cells = delivery->plan->new_cells;
	bool identified = shape->nkey > 0 || shape->identity == IDENTITY_FULL;

	for (int i = 0; i < shape->ncolumns; i++)
		if (!shape->columns[i].in_identity)
			cells[i].state = CELL_UNKNOWN;
	if (identified &&
		!(delivery->rule->problems[ACTION_DELETE] &&
		  delivery->rule->problems[ACTION_DELETE]->kind == PROBLEM_IDENTITY_NOT_AS_DECLARED))
		(void) send_event(delivery, EVENT_DELETE, cells, NULL, delivery->verdict.new_route);
	else
		stream_stale(delivery->stream,
					 delivery->rule->rule->named,
					 shape->view_name,
					 "a row that has no key changed during the resync");
}

static inline void
send_verdict(Delivery *delivery)
{
	const Verdict *verdict = &delivery->verdict;
	const TablePlan *plan = delivery->plan;
	const Cell *replaced = delivery->has_old_cells && !verdict->removes ? plan->old_cells : NULL;

	if (verdict->removes &&
		!send_event(delivery, EVENT_DELETE, plan->old_cells, NULL, verdict->old_route))
		return;
	if (!verdict->writes)
		return;
	if (unlikely(delivery->change->retraction))
		send_retraction(delivery);
	else
		(void) send_event(delivery,
						  verdict->write_kind,
						  replaced,
						  plan->new_cells,
						  verdict->new_route);
}

void
deliver_by_rule(Stream *stream, const TablePlan *plan, RulePlan *rule, const Change *change)
{
	Delivery delivery;
	const Problem *problem = rule->problems[change->action];
	ErrorData *error = NULL;

	if (!(rule->actions & ACTION_BIT(change->action)))
		return;
	delivery.stream = stream;
	delivery.plan = plan;
	delivery.rule = rule;
	delivery.change = change;

	if (problem == NULL && change->action != ACTION_INSERT)
		problem = replident_check_change(plan->identity, change);
	if (unlikely(problem != NULL))
	{
		reject(&delivery, problem);
		return;
	}

	if (rule->guard_flags == 0)
		evaluate(&delivery);
	else
		error = guard_run(evaluate, &delivery, guard_flags(stream, rule->guard_flags));

	if (unlikely(error != NULL))
		reject_for_error(&delivery, PROBLEM_EXPRESSION, "an expression of the rule failed", error);
	else if (unlikely(delivery.missing != NULL))
		reject(&delivery, replident_toast_problem(rule->shape.leaf, delivery.missing));
	else
		send_verdict(&delivery);
}

static bool
can_dispatch(const TablePlan *plan, const Change *change)
{
	if (plan->dispatch == NULL || (plan->undispatched_actions & ACTION_BIT(change->action)))
		return false;
	if (change->toast != NULL && change->toast[dispatch_column(plan->dispatch) - 1] == CELL_UNKNOWN)
		return false;
	return change->action == ACTION_INSERT ||
		   replident_check_change(plan->identity, change) == NULL;
}

void
deliver_change(Stream *stream, const TablePlan *plan, const Change *change)
{
	const int *found = NULL;
	int count =
		can_dispatch(plan, change) ? dispatch_find(plan->dispatch, change, &found) : plan->nrules;

	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		deliver_by_rule(stream, plan, &plan->rules[found ? found[i] : i], change);
	}
}

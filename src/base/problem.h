/*
 * problem.h
 *		Why a change cannot be delivered correctly.
 */
#ifndef FILTERDECODE_PROBLEM_H
#define FILTERDECODE_PROBLEM_H

/* Of one kind at a start, so that keyless tables or another database's masks flood no log. */
#define MAX_WARNINGS 20

typedef enum ProblemKind
{
	PROBLEM_BAD_RULE, /* the rule does not fit the table */
	PROBLEM_NO_IDENTITY,
	PROBLEM_FILTER_OUTSIDE_IDENTITY,
	PROBLEM_ROUTE_OUTSIDE_IDENTITY,
	PROBLEM_NO_KEY, /* the identity is not unique under the table's name */
	PROBLEM_KEY_NOT_OUTPUT,
	PROBLEM_IDENTITY_NOT_AS_DECLARED,
	PROBLEM_TOAST,
	PROBLEM_EXPRESSION,
	PROBLEM_MASK_KEY, /* a keyed mask found none */
	PROBLEM_ENCODING,
} ProblemKind;

/* Its texts may name any table or column, but never quote a row's value. */
typedef struct Problem
{
	ProblemKind kind;
	int sqlstate;
	const char *reason; /* in the style of a primary message */
	ErrorData *error; /* for a bad rule, the error in full */
} Problem;

/* Creates a Problem in the current memory context.  The reason is not copied. */
static inline Problem *
problem_create(ProblemKind kind, int sqlstate, const char *reason)
{
	Problem *problem = palloc(sizeof(Problem));

	*problem = (Problem){kind, sqlstate, reason};
	return problem;
}

#endif

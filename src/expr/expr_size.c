/*
 * expr_size.c
 *		Refuses an expression that analysis would blow up.
 *
 * The parser rewrites BETWEEN and IN by repeating their operands, so nesting
 * them lets a line of text take all of the server's memory.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "expr/expr_size.h"

/* More than the longest rule can have without repetition. */
#define MAX_NODES 2000000

typedef struct Tally
{
	double nodes;
	double copies; /* of the node in hand */
} Tally;

static bool count_nodes(Node *node, void *arg);

/* Constants are gathered into one array; anything else is compared by itself. */
static int
comparisons_for(List *items)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, items)
		if (!IsA(lfirst(cell), A_Const) && !IsA(lfirst(cell), ParamRef))
			count++;
	return Min(count + 1, list_length(items));
}

static bool
count_operands(A_Expr *expr, Tally *tally, int left_copies, int right_copies)
{
	double copies = tally->copies;
	bool too_many;

	tally->copies = copies * left_copies;
	too_many = count_nodes(expr->lexpr, tally);
	tally->copies = copies * right_copies;
	too_many = too_many || count_nodes(expr->rexpr, tally);
	tally->copies = copies;
	return too_many;
}

static bool
count_nodes(Node *node, void *arg)
{
	Tally *tally = arg;
	A_Expr *expr = (A_Expr *) node;

	if (node == NULL)
		return false;
	tally->nodes += tally->copies;
	if (tally->nodes > MAX_NODES)
		return true;

	switch (IsA(node, A_Expr) ? expr->kind : AEXPR_OP)
	{
		case AEXPR_BETWEEN:
		case AEXPR_NOT_BETWEEN:
			return count_operands(expr, tally, 2, 1);
		case AEXPR_BETWEEN_SYM:
		case AEXPR_NOT_BETWEEN_SYM:
			return count_operands(expr, tally, 4, 2);
		case AEXPR_IN:
			return count_operands(expr, tally, comparisons_for((List *) expr->rexpr), 1);
		default:
			return raw_expression_tree_walker(node, count_nodes, tally);
	}
}

/* The depth of the raw expression must have been checked. */
void
expr_check_size(Node *raw)
{
	Tally tally = {.copies = 1};

	if (count_nodes(raw, &tally))
		ereport(ERROR,
				errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
				errmsg("the rule is too complex"),
				errhint("Nest BETWEEN and IN less deeply."));
}

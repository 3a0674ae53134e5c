/*
 * rule.h
 *		What every kind of rule becomes: a SELECT on one table.
 */
#ifndef FILTERDECODE_RULE_H
#define FILTERDECODE_RULE_H

#include "nodes/primnodes.h"

#include "base/action.h"
#include "expr/expr_vars.h"
#include "rules/link.h"

#define MAX_RULES 10000

/* One column of the output. */
typedef struct RuleColumn
{
	const char *name;
	Expr *expr;
	AttrNumber attnum; /* the column that it is, bare or under a one-to-one mask, or 0 */
	bool implied; /* by "*", or by the lack of a list */
} RuleColumn;

/* A query or a view, in terms of the table that it names. */
typedef struct Select
{
	List *columns; /* of RuleColumn */
	Expr *filter; /* or NULL */
	Link *link; /* of its subquery, or NULL */
} Select;

/* A table, and the tables that cover it when they are named. */
typedef struct Lineage
{
	RelationName *table;
	List *members; /* RelationNames: the table, then its ancestors upwards */
} Lineage;

/*
 * Expressions are in terms of the leaf, the table that stores the rows.  They are
 * checked for safety, but not yet planned.  Leaves of one layout can share a Rule.
 */
typedef struct Rule
{
	RelationName *named; /* the table whose name events carry */
	bool under_own_name; /* that is the leaf itself */
	RelationName *source; /* the table that the rule reads FROM */
	Oid view;
	const char *view_name;
	int actions;
	bool requested; /* by name, not as one of all tables */

	/* The rest is filled in by rule_resolve().  NULL admits every row. */
	Expr *published[NUM_ROW_ACTIONS];
	Expr *row_filter;
	Expr *selection; /* the WHERE of a query or a view */
	Expr *narrowing; /* the row filter of a feed's reader */
	List *columns; /* of RuleColumn */
	Expr *route;

	/* Set only if rows go where a row of another table goes; see link_shorten(). */
	Link *path;
	Link *link; /* the part of that which needs a look-up, or NULL */
	Expr *path_filter; /* what stands for it otherwise */

	const char *withheld; /* why a rule with masks or of a feed sends nothing, or NULL */

	/* Set only under masks. */
	Bitmapset *masked_columns; /* those that the output read, before masks took their places */
	Bitmapset *mask_inputs; /* the columns that masks of the reader's choice compute from */
	bool has_unchecked_key; /* it calls keyed functions that the reader need not be allowed to */
} Rule;

extern Lineage *rule_lineage(RelationName *table);
extern Rule *rule_copy(const Rule *rule);
extern RuleColumn *rule_column(const char *name, Expr *expr);
extern List *rule_all_columns(Relation relation);
extern Expr *rule_filter(const Rule *rule, Action action);
extern const char *rule_deparse_filter(const Rule *rule, const RelationName *leaf, Action action);
extern Expr *rule_final_route(const Rule *rule);
extern void rule_check_count(int count);

#endif

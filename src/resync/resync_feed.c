/*
 * resync_feed.c
 *		Limits a resync to what its slot's feed admits, or to one route of that.
 *
 * Without a feed, only the reader knows the rules, so every row has to go through
 * the WAL.  With one, we build the plans that the reader will, and leave out the
 * rows that they would drop.  The reader still judges those that remain.
 *
 * A link is left to the reader, since a parent can move before the resync commits.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/try_catch.h"
#include "feeds/feed_store.h"
#include "lookup/catalog_snapshot.h"
#include "pipeline/option_parser.h"
#include "pipeline/send_row.h"
#include "resync/resync_feed.h"

struct ResyncFeed
{
	const char *name;
	OutputState *output;
	bool is_of_route;
	const char *route_text; /* NULL stands for the route of null values */

	/* The table in hand. */
	Oid relid;
	TablePlan *plan; /* NULL if it is not streamed */
	TableRoute route;
	MemoryContext table_context;
};

/* The arguments and the result of judge_row(). */
typedef struct RowJudgement
{
	const ResyncFeed *feed;
	const RulePlan *rule;
	const Change *change;
	bool admits;
} RowJudgement;

/* Reads the rules, for catalog_snapshot_run(). */
static void
read_rules(void *arg)
{
	ResyncFeed *feed = arg;

	feed->output = output_create_for_plans(options_of_feed_reader(feed->name));
}

/* Returns NULL if the slot has no feed.  Otherwise that cannot change until our commit. */
ResyncFeed *
resync_feed_open(const char *slot)
{
	ResyncFeed *feed;

	if (!feed_stamp_is_valid(feed_store_stamp(slot, NULL)))
		return NULL;
	feed_store_lock(slot, ShareLock);
	feed = palloc0(sizeof(ResyncFeed));
	feed->name = slot;
	feed->table_context = AllocSetContextCreate(CurrentMemoryContext,
												"filterdecode resync plan",
												ALLOCSET_DEFAULT_SIZES);
	catalog_snapshot_run(read_rules, feed);
	return feed;
}

/* Limits the resync to the route that a text stands for. */
void
resync_feed_choose_route(ResyncFeed *feed, const char *route)
{
	if (feed->output->options->route_by == NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("feed \"%s\" has no routes", feed->name),
				errhint("Set it with option \"route-by\", or use filterdecode.resync()."));
	feed->is_of_route = true;
	feed->route_text = route;
}

/* Could a PostgreSQL subscription be reading the feed? */
bool
resync_feed_suits_subscribers(const ResyncFeed *feed)
{
	return feed->output->options->route_by == NULL && !feed->output->options->upsert;
}

/*
 * OIDs of the feed's tables.  They include partitioned ones whose leaves keep their
 * own names, since a reader's publication can have it otherwise.
 */
List *
resync_feed_tables(ResyncFeed *feed)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, rel_list_tables())
	{
		RelationName *table = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (rule_match_ignoring_wal(feed->output->env.rules, table, NULL) != NIL)
			relids = lappend_oid(relids, table->relid);
	}
	return relids;
}

/* Reads the feed's views and publications again, for catalog_snapshot_run(). */
static void
reload_rules(void *arg)
{
	ruleset_reload(((ResyncFeed *) arg)->output->env.rules);
}

/* Does so before any plan is built, since they may have changed while we waited for locks. */
void
resync_feed_reload(ResyncFeed *feed)
{
	Assert(!OidIsValid(feed->relid));
	catalog_snapshot_run(reload_rules, feed);
}

/* Reads the route's text as a value of the type that a table's routes have. */
static TableRoute
read_route(const ResyncFeed *feed, const TablePlan *plan)
{
	TableRoute route = {plan->leaf->relid, .value.state = CELL_NULL};
	const Node *expr = NULL;
	int32 typmod;
	Oid input;
	Oid parameter;

	for (int i = 0; i < plan->nrules && expr == NULL; i++)
		if (plan->rules[i]->actions != 0)
			expr = (Node *) rule_final_route(plan->rules[i]->rule);
	if (expr == NULL)
		return route;

	route.type = exprType(expr);
	typmod = exprTypmod(expr);
	getTypeInputInfo(getBaseTypeAndTypmod(route.type, &typmod), &input, &parameter);
	if (feed->route_text != NULL)
		route.value =
			(Cell){OidInputFunctionCall(input, pstrdup(feed->route_text), parameter, typmod),
				   CELL_VALUE};
	return route;
}

/* Takes a locked table in hand, unless it is already. */
static void
enter_table(ResyncFeed *feed, Oid relid)
{
	const PlanEnv *env = &feed->output->env;
	MemoryContext previous;
	RelationName *table;
	List *matches;

	if (feed->relid == relid)
		return;
	MemoryContextReset(feed->table_context);
	previous = MemoryContextSwitchTo(feed->table_context);
	table = rel_require(relid);
	matches = rule_match_ignoring_wal(env->rules, table, NULL);
	feed->relid = relid;
	feed->plan = matches != NIL ? table_plan_compile(env, table, matches) : NULL;
	feed->route =
		feed->plan && feed->is_of_route ? read_route(feed, feed->plan) : (TableRoute){relid};
	MemoryContextSwitchTo(previous);
}

/* A TableRoute for each of some tables, or NIL if the resync is not of one route. */
List *
resync_feed_routes(ResyncFeed *feed, List *relids)
{
	List *routes = NIL;
	ListCell *cell;

	foreach (cell, feed->is_of_route ? relids : NIL)
	{
		TableRoute *route = palloc(sizeof(TableRoute));

		CHECK_FOR_INTERRUPTS();
		enter_table(feed, lfirst_oid(cell));
		*route = feed->route;
		if (OidIsValid(route->type) && route->value.state == CELL_VALUE)
			route->value.value =
				datumCopy(route->value.value, get_typbyval(route->type), get_typlen(route->type));
		routes = lappend(routes, route);
	}
	return routes;
}

/* Can any row of a leaf be admitted? */
bool
resync_feed_streams(ResyncFeed *feed, Oid leaf)
{
	enter_table(feed, leaf);
	return feed->plan != NULL && (feed->plan->actions & ACTION_BIT(ACTION_INSERT)) &&
		   (!feed->is_of_route || OidIsValid(feed->route.type));
}

/* Judges a row by one rule, for try_catch(). */
static void
judge_row(void *arg)
{
	RowJudgement *judgement = arg;
	const RowFilter *filter = &judgement->rule->filter;
	Verdict verdict;

	rowfilter_judge(filter, judgement->change, &verdict);
	judgement->admits =
		verdict.writes &&
		(!judgement->feed->is_of_route || filter->is_routed_by_link ||
		 (filter->route != NULL &&
		  expr_same_result(filter->route, verdict.new_route, judgement->feed->route.value)));
}

/* Does a rule admit a row?  One that makes it fail is left for the reader to report. */
static bool
rule_admits(const ResyncFeed *feed, const RulePlan *rule, const Change *change)
{
	RowJudgement judgement = {feed, rule, change};

	if (!(rule->actions & ACTION_BIT(ACTION_INSERT)))
		return false;
	if (rule->compile_error != NULL)
		return true;
	if (rule->filter.may_raise)
		return try_catch(judge_row, &judgement, rule->catch_flags | CATCH_IN_SUBXACT) != NULL ||
			   judgement.admits;
	judge_row(&judgement);
	return judgement.admits;
}

/* Does any of a leaf's rules admit a row? */
bool
resync_feed_admits(ResyncFeed *feed, Oid leaf, HeapTuple row)
{
	MemoryContext row_context = feed->output->env.row_context;
	Change change = {.action = ACTION_INSERT, .link = &(LinkVerdict){.admits_new = true}};
	MemoryContext previous;
	bool admits = false;
	const int *found;
	int count;

	if (!resync_feed_streams(feed, leaf))
		return false;
	previous = MemoryContextSwitchTo(row_context);
	change.new_row = ExecStoreHeapTuple(row, feed->plan->new_slot, false);
	count = send_row_find_rules(feed->output, feed->plan, &change, &found);
	for (int i = 0; i < count && !admits; i++)
		admits = rule_admits(feed, feed->plan->rules[found ? found[i] : i], &change);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(row_context);
	return admits;
}

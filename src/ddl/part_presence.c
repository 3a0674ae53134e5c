/*
 * part_presence.c
 *		Says why a table has joined a copy, or left it.
 *
 * Only the side on which it is in the copy lends names to a reason.
 */
#include "postgres.h"

#include "base/sorted_oids.h"
#include "ddl/part_presence.h"

/* A pair's part on one side, or NULL if there is none or its rule does not work. */
const Part *
part_if_working(const PartPair *pair, Side side)
{
	const Part *part = pair ? pair->parts[side] : NULL;

	return part != NULL && !part->definition->is_broken ? part : NULL;
}

/* Explains a rule that works on one side only. */
static Presence
explain_breakage(const PartPair *pair)
{
	const Part *after = pair->parts[AFTER];
	const char *reason = "the rule fits the table again";

	if (after->definition->withheld != NULL)
		reason = psprintf("it is withheld, as %s", after->definition->withheld);
	else if (after->definition->is_broken)
		reason = "the rule does not fit the table";
	return (Presence){{STALE_RULE, reason}, true};
}

/* Explains the loss of a view, a publication or a place in the feed, if there is one. */
static Presence
explain_lost_source(const Comparison *comparison, const PartPair *pair)
{
	const ViewSet *views = comparison->env->rules->views;
	const char *reason = NULL;
	bool is_unusable = false;
	ListCell *cell;

	if (comparison->sides[BEFORE].feed != comparison->sides[AFTER].feed)
		return (Presence){{STALE_RULE, "the feed no longer covers the table"},
						  comparison->env->rules->feed.is_closed};
	foreach (cell, comparison->sides[BEFORE].publications)
		if (!list_member_ptr(comparison->sides[AFTER].publications, lfirst(cell)))
			return (Presence){{STALE_RULE,
							   psprintf("publication \"%s\" was dropped or renamed",
										(char *) lfirst(cell))},
							  true};

	if (pair->key.view_name != NULL)
		reason = view_set_explain_absence(views,
										  pair->key.view_name,
										  pair->parts[BEFORE]->source,
										  &is_unusable);
	return (Presence){{reason ? STALE_RULE : STALE_NONE, reason}, is_unusable};
}

/* Explains what has happened to the copy's own table, if anything. */
static Presence
explain_named_table(const Comparison *comparison, Oid named, Side side)
{
	const TablePlace *before = comparison_table(comparison, BEFORE, named);
	const TablePlace *after = comparison_table(comparison, AFTER, named);

	if (before == NULL || after == NULL || before->name == NULL)
		return (Presence){0};
	if (after->name == NULL)
		return (Presence){{STALE_DROP, "the table was dropped"}};
	if (before->name->unlogged != after->name->unlogged)
		return (
			Presence){{STALE_UNLOGGED,
					   side == BEFORE ? "the table was made unlogged" : "the table was unlogged"},
					  true};
	if (!rel_names_equal(before->name, after->name) ||
		sorted_oids_contain(comparison->scope->displaced, named))
		return (Presence){{STALE_RENAME,
						   side == BEFORE ? "the table has lost the name that the rule gives"
										  : "the table is new under this name"}};
	if (!equal(before->ancestors, after->ancestors))
		return (Presence){{STALE_PARTITION, "the table was attached to another, or detached"}};
	return (Presence){0};
}

/* Explains what has happened to a partition, if anything. */
static Staleness
explain_partition(const Comparison *comparison, const Part *part, Side side)
{
	const TablePlace *before = comparison_table(comparison, BEFORE, part->table->relid);
	const TablePlace *after = comparison_table(comparison, AFTER, part->table->relid);
	const char *name = rel_label(part->table);

	if (part->table == part->named || before == NULL || after == NULL)
		return (Staleness){0};
	if (after->name == NULL)
		return (Staleness){STALE_PARTITION, psprintf("partition \"%s\" was dropped", name)};
	if (equal(before->ancestors, after->ancestors))
		return (Staleness){0};
	return (Staleness){STALE_PARTITION,
					   psprintf(side == BEFORE ? "partition \"%s\" was detached"
											   : "partition \"%s\" was attached",
								name)};
}

/* Explains a pair that does not have a working part on both sides. */
Presence
part_explain_presence(const Comparison *comparison, const PartPair *pair)
{
	Side side = pair->parts[AFTER] != NULL ? AFTER : BEFORE;
	Presence presence;

	if (side == AFTER && (pair->parts[BEFORE] != NULL || pair->parts[AFTER]->definition->is_broken))
		return explain_breakage(pair);

	presence = explain_named_table(comparison, pair->key.named, side);
	if (presence.staleness.cause == STALE_NONE && side == BEFORE)
		presence = explain_lost_source(comparison, pair);
	staleness_add(&presence.staleness, explain_partition(comparison, pair->parts[side], side));
	if (presence.staleness.cause != STALE_NONE)
		return presence;
	return (Presence){{STALE_RULE,
					   side == BEFORE ? "the rule no longer covers the table"
									  : "the rule has come to cover the table"},
					  ruleset_has_publications(comparison->env->rules)};
}

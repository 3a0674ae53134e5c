/*
 * part_diff.c
 *		Compares what one table gives to one copy, before and after some DDL.
 *
 * This takes the table's stored rows to be the same on both sides.  A reason goes
 * to the consumer, so it names no column that is not output, and no name that is
 * outside the rule.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "ddl/part_diff.h"
#include "lookup/type_description.h"

/* Does a stored value print differently?  A new label changes none, but a new attribute all. */
static bool
prints_differently(const TypeDescription *before, const TypeDescription *after)
{
	ListCell *cell;

	if (before->kind == TYPTYPE_COMPOSITE &&
		list_length(before->members) != list_length(after->members))
		return true;
	foreach (cell, before->members)
	{
		const TypeMember *old = lfirst(cell);
		const TypeMember *new = type_member_by_id(after, old->id);

		if (new == NULL || strcmp(old->name, new->name) != 0)
			return true;
	}
	return false;
}

/* Do the same bytes read differently as the type after than as the type before? */
static bool
values_differ(const Comparison *comparison, Oid old_type, Oid new_type, bool labels_matter)
{
	const UsedType *before = comparison_type(comparison, BEFORE, old_type);
	const UsedType *after = comparison_type(comparison, AFTER, new_type);
	ListCell *cell;

	if (before->base != after->base)
		return before->category != TYPCATEGORY_STRING || after->category != TYPCATEGORY_STRING;
	foreach (cell, labels_matter ? before->descriptions : NIL)
	{
		const TypeDescription *old = lfirst(cell);
		const TypeDescription *new = type_description_find(after->descriptions, old->oid);

		if (new != NULL && prints_differently(old, new))
			return true;
	}
	return false;
}

/* Are two formulas the same computation? */
static bool
formulas_equal(const Comparison *comparison, const Formula *before, const Formula *after)
{
	return equal(before->expr, after->expr) && before->functions == after->functions &&
		   before->time_zone == after->time_zone &&
		   !(before->may_use_key &&
			 comparison->sides[BEFORE].mask_key != comparison->sides[AFTER].mask_key);
}

/* Do two such formulas read any column differently, or print a value that they make? */
static bool
types_differ(const Comparison *comparison, const Formula *before, const Formula *after)
{
	ListCell *old;
	ListCell *new;

	forboth (old, before->inputs, new, after->inputs)
		if (values_differ(comparison,
						  lfirst_node(Var, old)->vartype,
						  lfirst_node(Var, new)->vartype,
						  !bms_is_member(lfirst_node(Var, old)->varattno, before->unprinted)))
			return true;
	forboth (old, before->made_types, new, after->made_types)
		if (values_differ(comparison, lfirst_oid(old), lfirst_oid(new), true))
			return true;
	return false;
}

/* Do two definitions' links, if any, lead the same way under the same conditions? */
static bool
hops_equal(const Comparison *comparison, const Definition *before, const Definition *after)
{
	for (int i = 0; i < Min(before->nhops, after->nhops); i++)
		if (!formulas_equal(comparison, &before->hops[i], &after->hops[i]) ||
			types_differ(comparison, &before->hops[i], &after->hops[i]))
			return false;
	return before->nhops == after->nhops && equal(before->equalities, after->equalities);
}

/* Compares which rows are sent, and where. */
static Staleness
diff_selection(const Comparison *comparison, const Definition *before, const Definition *after)
{
	ListCell *cell;

	for (Action action = 0; action < NUM_ROW_ACTIONS; action++)
	{
		if (!formulas_equal(comparison, &before->filters[action], &after->filters[action]))
			return (Staleness){STALE_RULE, "its filter has changed"};
		if (types_differ(comparison, &before->filters[action], &after->filters[action]))
			return (Staleness){STALE_TYPE, "a type that its filter reads has changed"};
	}
	if (!hops_equal(comparison, before, after))
		return (Staleness){STALE_RULE, "its path has changed"};
	foreach (cell, after->parents)
		if (list_member_oid(comparison->scope->exchanged, lfirst_oid(cell)))
			return (Staleness){STALE_PARENT, "a partition of a parent table was exchanged"};
	if (!formulas_equal(comparison, &before->route, &after->route) ||
		types_differ(comparison, &before->route, &after->route))
		return (Staleness){STALE_RULE, "its routes have changed"};
	if (before->actions != after->actions)
		return (Staleness){STALE_RULE, "its published operations have changed"};
	return (Staleness){0};
}

/* The position of an output column, or -1.  Most are where they were, so "guess" is tried first. */
static int
find_by_name(const Definition *definition, const char *name, int guess)
{
	int count = definition->visible.count;

	for (int i = 0; i < count; i++)
		if (strcmp(definition->visible.names[(guess + i) % count], name) == 0)
			return (guess + i) % count;
	return -1;
}

/* The old output column that has a new one's values, preferably its namesake, or -1. */
static int
find_origin(const Comparison *comparison, const Definition *before, const Formula *formula,
			int namesake)
{
	if (namesake >= 0 && formulas_equal(comparison, &before->columns[namesake].formula, formula))
		return namesake;

	/* Hidden columns are all the same NULL, and yet not one another's. */
	for (int i = 0; formula->inputs != NIL && i < before->visible.count; i++)
		if (formulas_equal(comparison, &before->columns[i].formula, formula))
			return i;
	return -1;
}

/* Notes what it means that an output column takes its values from an old one. */
static void
diff_kept_column(const Comparison *comparison, const OutputColumn *old, const OutputColumn *new,
				 const SchemaColumn *column, PartDiff *diff)
{
	bool is_null = IsA(new->formula.expr, Const) && ((Const *) new->formula.expr)->constisnull;

	diff->is_redescribed |= old->type != new->type || old->typmod != new->typmod;
	if (strcmp(column->was, column->name) != 0)
		staleness_add(&diff->conveyable,
					  (Staleness){STALE_COLUMN,
								  psprintf("column \"%s\" has the values of column \"%s\"",
										   column->name,
										   column->was)});
	if (!is_null && (types_differ(comparison, &old->formula, &new->formula) ||
					 values_differ(comparison, old->type, new->type, true)))
		staleness_add(&diff->unconveyed,
					  (Staleness){STALE_TYPE,
								  psprintf("the type of column \"%s\" has changed", column->name)});
}

/* Notes what it means that an output column's values are in no old one. */
static void
diff_new_column(const SchemaColumn *column, bool replaces, PartDiff *diff)
{
	Staleness staleness = {STALE_COLUMN, psprintf("column \"%s\" has other values", column->name)};

	diff->is_redescribed = true;
	if (!replaces)
		staleness =
			(Staleness){column->fill.state == CELL_VALUE ? STALE_DEFAULT : STALE_COLUMN,
						psprintf("new column \"%s\" has values in the old rows", column->name)};
	if (column->fill.state == CELL_UNKNOWN)
		staleness_add(&diff->unconveyed, staleness);
	else if (replaces || column->fill.state == CELL_VALUE)
		staleness_add(&diff->conveyable, staleness);
}

/* Compares the output columns. */
static void
diff_columns(const Comparison *comparison, const Definition *before, const Part *part,
			 PartDiff *diff)
{
	const Definition *after = part->definition;

	diff->columns = palloc(after->visible.count * sizeof(SchemaColumn));
	for (int i = 0; i < after->visible.count; i++)
	{
		const OutputColumn *new = &after->columns[i];
		SchemaColumn *column = &diff->columns[i];
		int namesake = find_by_name(before, after->visible.names[i], i);
		int origin = find_origin(comparison, before, &new->formula, namesake);

		*column = (SchemaColumn){after->visible.names[i],
								 new->type,
								 new->typmod,
								 .fill.state = CELL_UNKNOWN};
		diff->is_redescribed |= origin != i;
		if (origin >= 0)
		{
			column->was = before->visible.names[origin];
			diff_kept_column(comparison, &before->columns[origin], new, column, diff);
			continue;
		}
		if (part->fills != NULL)
			column->fill = part->fills[i];
		diff_new_column(column, namesake >= 0, diff);
	}

	for (int i = 0; i < before->visible.count; i++)
		if (find_by_name(after, before->visible.names[i], i) < 0)
			staleness_add(&diff->conveyable,
						  (Staleness){STALE_COLUMN,
									  psprintf("column \"%s\" is gone", before->visible.names[i])});
}

/* Has an enum that a filter reads had a label renamed that the rule's text names? */
static bool
renames_named_label(const Comparison *comparison, const Formula *filter)
{
	const NameBindings *bindings = comparison->env->rules->parse_env->bindings;
	ListCell *cell;

	foreach (cell, filter->inputs)
	{
		const UsedType *before =
			comparison_type(comparison, BEFORE, lfirst_node(Var, cell)->vartype);
		const UsedType *after = comparison_type(comparison, AFTER, before->oid);
		const TypeDescription *old = type_description_find(before->descriptions, before->base);
		const TypeDescription *new =
			after ? type_description_find(after->descriptions, before->base) : NULL;
		ListCell *member;

		foreach (member, old && new && old->kind == TYPTYPE_ENUM ? old->members : NIL)
		{
			const TypeMember *label = lfirst(member);
			const TypeMember *kept = type_member_by_id(new, label->id);

			/* No DDL drops a label, but some migrations delete its row from pg_enum. */
			if (kept != NULL && strcmp(label->name, kept->name) != 0 &&
				(name_binding_exists(bindings, old->oid, true, label->name) ||
				 name_binding_exists(bindings, old->oid, true, kept->name)))
				return true;
		}
	}
	return false;
}

/* Is the rule following a rename, of which its text knows nothing? */
static bool
follows_rename(const Comparison *comparison, const PartPair *pair)
{
	const NameBindings *bindings = comparison->env->rules->parse_env->bindings;
	const RelationHistory *history = ddl_scope_history(comparison->scope, pair->key.named);
	ListCell *cell;

	foreach (cell, history ? history->renamed_columns : NIL)
		if (name_binding_exists(bindings, pair->key.named, false, lfirst(cell)))
			return true;
	return renames_named_label(comparison,
							   &pair->parts[BEFORE]->definition->filters[ACTION_INSERT]);
}

/* Are two strings, which may be NULL, the same? */
static bool
same_text(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

/* Do the key and the place among partitions stay as they are? */
static bool
keeps_structure(const Part *before, const Part *after)
{
	const Partitioning *old = &before->partitioning;
	const Partitioning *new = &after->partitioning;

	return before->definition->nkey == after->definition->nkey &&
		   memcmp(before->definition->key,
				  after->definition->key,
				  after->definition->nkey * sizeof(int)) == 0 &&
		   same_text(old->parent_schema, new->parent_schema) &&
		   same_text(old->parent_table, new->parent_table) && same_text(old->bound, new->bound) &&
		   same_text(old->key, new->key);
}

/* Compares the two parts of a pair, whose rules must both work. */
PartDiff
part_diff(const Comparison *comparison, const PartPair *pair)
{
	const Part *before = pair->parts[BEFORE];
	const Part *after = pair->parts[AFTER];
	PartDiff diff = {diff_selection(comparison, before->definition, after->definition)};

	Assert(!before->definition->is_broken && !after->definition->is_broken);
	if (!rel_names_equal(before->named, after->named))
		diff.conveyable = (Staleness){STALE_RENAME, "the table was renamed"};
	diff_columns(comparison, before->definition, after, &diff);
	if (after->gets_mask)
		staleness_add(&diff.unconveyed,
					  (Staleness){STALE_COLUMN, "a column has taken a name that is masked"});
	if (follows_rename(comparison, pair))
		staleness_add(&diff.conveyable,
					  (Staleness){STALE_RENAME,
								  "a column or label that the rule names was renamed"});
	diff.is_redescribed |= diff.conveyable.cause != STALE_NONE || !keeps_structure(before, after);
	return diff;
}

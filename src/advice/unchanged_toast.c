/*
 * unchanged_toast.c
 *		Foresees which TOAST values an UPDATE could leave a rule without.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "advice/unchanged_toast.h"
#include "base/compat.h"

/*
 * Can a value of the column be stored out of line?  In a wide enough row,
 * anything larger than a pointer is.
 */
static bool
can_be_out_of_line(Form_pg_attribute column)
{
	int32 typmod = column->atttypmod;
	Oid type;
	int32 limit;

	if (column->attisdropped || column->attlen != -1 || column->attstorage == TYPSTORAGE_PLAIN)
		return false;
	type = getBaseTypeAndTypmod(column->atttypid, &typmod);
	limit = type_maximum_size(type, typmod);
	return limit < 0 || limit > (int32) MAXALIGN(TOAST_POINTER_SIZE);
}

/* The columns for which the WAL may hold only a pointer. */
static Bitmapset *
losable_columns(Oid relid, const ReplicaIdentity *identity)
{
	Relation leaf = rel_open_unlocked(relid);
	int count = OidIsValid(leaf->rd_rel->reltoastrelid) ? RelationGetNumberOfAttributes(leaf) : 0;
	Bitmapset *columns = NULL;

	for (int attnum = 1; attnum <= count; attnum++)
		if (!bms_is_member(attnum, identity->logged) &&
			can_be_out_of_line(TupleDescAttr(RelationGetDescr(leaf), attnum - 1)))
			columns = bms_add_member(columns, attnum);
	RelationClose(leaf);
	return columns;
}

/*
 * Finds the TOAST columns that an UPDATE could leave a compiled rule without.
 * The identity need not be the table's present one.
 */
ToastRisk
unchanged_toast_risk(const RulePlan *rule, const ReplicaIdentity *identity)
{
	const Bitmapset *filtered = rowfilter_inputs(&rule->filter, ACTION_UPDATE);
	bool rows_can_move = !bms_is_empty(filtered) || rule->filter.route != NULL;
	ToastRisk risk = {0};
	Bitmapset *losable;

	if (!(rule->actions & ACTION_BIT(ACTION_UPDATE)))
		return risk;
	losable = losable_columns(identity->relid, identity);
	risk.filtered = bms_intersect(filtered, losable);
	for (int i = 0; i < rule->columns.count; i++)
	{
		const Bitmapset *inputs = rule->columns.columns[i].inputs;

		if (bms_membership(inputs) == BMS_MULTIPLE)
			risk.computed = bms_join(risk.computed, bms_intersect(inputs, losable));
		if (rows_can_move)
			risk.moved = bms_join(risk.moved, bms_intersect(inputs, losable));
	}
	return risk;
}

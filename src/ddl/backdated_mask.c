/*
 * backdated_mask.c
 *		Lets a comparison see a column get its mask, though it is masked on both sides.
 *
 * A column that has a masked name when the reader connects is masked in all the unread
 * WAL, even where it has another.  So the DDL that gives it the name seems to change no
 * value.  But an earlier connection may have sent the column as NULL, or as it is.
 *
 * We cannot tell that from a column which gets back a name that it has lost, so that
 * is reported too.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "ddl/backdated_mask.h"
#include "masks/mask_match.h"

/* A column whose mask is not the one of its name. */
typedef struct StuckColumn
{
	AttrNumber attnum;
	List *names; /* see names_of_column() */
} StuckColumn;

/* All that a mask can match of a column: its name, its table's, and those of any ancestors. */
static List *
names_of_column(MaskSet *masks, Oid relid, AttrNumber attnum)
{
	List *path = name_history_record(masks->history, relid)->current_path;

	return list_make2(makeString(get_attname(relid, attnum, false)), copyObject(path));
}

/* The StuckColumns that a rule's output reads of a table.  Call it on the side before. */
List *
backdated_masks_find(MaskSet *masks, Oid relid, const Rule *rule)
{
	Bitmapset *stuck = bms_intersect(mask_match_stuck_columns(masks, relid), rule->masked_columns);
	List *columns = NIL;

	for (int attnum = -1; (attnum = bms_next_member(stuck, attnum)) >= 0;)
	{
		StuckColumn *column = palloc(sizeof(StuckColumn));

		column->attnum = (AttrNumber) attnum;
		column->names = names_of_column(masks, relid, column->attnum);
		columns = lappend(columns, column);
	}
	return columns;
}

/* Has any of those that the output still reads taken a masked name?  Call it on the side after. */
bool
backdated_masks_arrive(MaskSet *masks, Oid relid, const Rule *rule, List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
	{
		const StuckColumn *column = lfirst(cell);

		if (bms_is_member(column->attnum, rule->masked_columns) &&
			!equal(column->names, names_of_column(masks, relid, column->attnum)) &&
			mask_match_hides_by_name(masks, relid, column->attnum))
			return true;
	}
	return false;
}

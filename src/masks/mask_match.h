/*
 * mask_match.h
 *		Chooses the line that masks each column of a table.
 */
#ifndef FILTERDECODE_MASK_MATCH_H
#define FILTERDECODE_MASK_MATCH_H

#include "masks/mask_set.h"

typedef struct ColumnMatch
{
	const MaskLine *line; /* NULL if none covers the column, which is then sent as NULL */
	const MaskLine *tie; /* one that is as specific and differs, which is an error */
	bool contested; /* its names have different masks, so "line" is NULL */
} ColumnMatch;

typedef struct TableMatch
{
	int ncolumns;
	ColumnMatch *columns; /* by attnum - 1 */
	const MaskLine *orphan; /* a line without wildcards whose column is gone, or NULL */
	const MaskLine *open_line; /* one that would show any column of any table, or NULL */
} TableMatch;

extern TableMatch *mask_match_table(MaskSet *set, Relation table);
extern Bitmapset *mask_match_stuck_columns(MaskSet *set, Oid relid);
extern bool mask_match_hides_by_name(MaskSet *set, Oid relid, AttrNumber attnum);
extern void mask_match_append_key(StringInfo key, const TableMatch *match);

#endif

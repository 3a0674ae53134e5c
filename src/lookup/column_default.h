/*
 * column_default.h
 *		Deparses a column's default without locking any relation.
 */
#ifndef FILTERDECODE_COLUMN_DEFAULT_H
#define FILTERDECODE_COLUMN_DEFAULT_H

#include "access/tupdesc.h"

extern char *column_default_deparse(TupleDesc desc, AttrNumber attnum);

#endif

/*
 * pgoutput_value.h
 *		Writes a value as a column of the protocol's TupleData.
 */
#ifndef FILTERDECODE_PGOUTPUT_VALUE_H
#define FILTERDECODE_PGOUTPUT_VALUE_H

#include "format/encode/type_output.h"
#include "format/writer.h"

typedef struct WireType WireType;

/* How the values of one type are written. */
struct WireType
{
	void (*write)(StringInfo out, Datum value, WireType *type); /* the data alone */
	char representation; /* LOGICALREP_COLUMN_TEXT or _BINARY */
	bool calls_server; /* "write" may raise any error */
	TypeOutput *output; /* for the values that we do not write ourselves */
};

extern void pgoutput_value_prepare(WireType *wire, Oid type, bool binary);

#endif

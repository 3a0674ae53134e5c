/*
 * pgoutput_value.h
 *		Writes a value as a column of the protocol's TupleData.
 */
#ifndef FILTERDECODE_PGOUTPUT_VALUE_H
#define FILTERDECODE_PGOUTPUT_VALUE_H

#include "format/encode/type_output.h"
#include "format/writer.h"

typedef struct WireType WireType;

struct WireType
{
	void (*write)(StringInfo out, Datum value, WireType *type); /* the data alone */
	char representation; /* LOGICALREP_COLUMN_TEXT or _BINARY */
	bool calls_server;
	TypeOutput *output; /* for the values that we do not write ourselves */
};

extern void pgoutput_value_prepare(WireType *wire, Oid type, bool binary);

#endif

/*
 * type_output.h
 *		Calls a type's output or send function, without locking any relation.
 */
#ifndef FILTERDECODE_TYPE_OUTPUT_H
#define FILTERDECODE_TYPE_OUTPUT_H

#include "fmgr.h"
#include "nodes/pg_list.h"

typedef struct TypeOutput
{
	FmgrInfo function;
	bool binary; /* it is the send function */
	List *rowtypes; /* OIDs of the row types that the function may look up */
} TypeOutput;

extern TypeOutput *type_output_prepare(Oid type, bool binary);
extern Datum type_output_call_with_rowtypes(TypeOutput *output, Datum value);

/* Returns a value's text form. */
static inline char *
type_output_text(TypeOutput *output, Datum value)
{
	Assert(!output->binary);
	if (unlikely(output->rowtypes != NIL))
		return DatumGetCString(type_output_call_with_rowtypes(output, value));
	return OutputFunctionCall(&output->function, value);
}

/* Returns a value's binary form, with a four-byte header. */
static inline bytea *
type_output_binary(TypeOutput *output, Datum value)
{
	Assert(output->binary);
	if (unlikely(output->rowtypes != NIL))
		return DatumGetByteaP(type_output_call_with_rowtypes(output, value));
	return SendFunctionCall(&output->function, value);
}

#endif

/*
 * type_output.c
 *		Calls a type's output or send function, without locking any relation.
 *
 * Every format falls back on this for the types that it has no writer for.
 */
#include "postgres.h"

#include "format/encode/type_output.h"
#include "lookup/rowtype_cache.h"
#include "lookup/type_lookup.h"

/* The arguments and result of call_function(). */
typedef struct OutputCall
{
	FmgrInfo *function;
	Datum value;
	Datum result;
} OutputCall;

/* Looks up a type's output function, or with "binary" its send function, which must exist. */
TypeOutput *
type_output_prepare(Oid type, bool binary)
{
	TypeOutput *output = palloc(sizeof(TypeOutput));
	FormData_pg_type form = type_lookup(type);

	Assert(!binary || OidIsValid(form.typsend));
	fmgr_info(binary ? form.typsend : form.typoutput, &output->function);
	output->binary = binary;
	output->rowtypes = rowtypes_append(NIL, type);
	return output;
}

/* rowtypes_call_unlocked() callback. */
static void
call_function(void *arg)
{
	OutputCall *call = arg;

	call->result = FunctionCall1(call->function, call->value);
}

/* The slow path of type_output_text() and type_output_binary(). */
Datum
type_output_call_with_rowtypes(TypeOutput *output, Datum value)
{
	OutputCall call = {.function = &output->function, .value = value};

	rowtypes_call_unlocked(output->rowtypes, call_function, &call);
	return call.result;
}

/*
 * mask_functions.c
 *		The SQL functions that masks call.
 *
 * All keyed functions have one C symbol, which goes by the name and the argument
 * types in pg_proc.  Each hashes the text form of its input, so a UUID or an
 * address gives the same result from a text column as from one of its own type.
 *
 * A mask calls them through apply_mask(), which SQL cannot call because it takes
 * "internal".  That passes the width of the column, and takes the check of EXECUTE
 * away from the executor, which would go by the privileges of the past.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/date.h"
#include "utils/inet.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "base/compat.h"
#include "lookup/type_lookup.h"
#include "masks/mask_functions.h"
#include "masks/mask_key.h"

#define KEYED_SYMBOL "filterdecode_keyed_mask"
#define APPLY_SYMBOL "filterdecode_apply_mask"

/* What a call site keeps in fn_extra. */
typedef struct CallSite
{
	const KeyedFunction *function;
	Oid *types; /* of the arguments */
	bool has_key;
	SipBlock mask_key; /* that "key" was made from */
	SipBlock key; /* the function's own, so that no result tells of another function's */
	StringInfoData input; /* room for the text form of an argument */
} CallSite;

/* Returns NULL if no keyed function has the name. */
const KeyedFunction *
keyed_function_by_name(const char *name)
{
	for (const KeyedFunction *function = keyed_functions; function->name != NULL; function++)
		if (strcmp(function->name, name) == 0)
			return function;
	return NULL;
}

/* Is it a C function with this symbol?  Only a superuser can declare one. */
static bool
has_symbol(HeapTuple function, const char *symbol)
{
	bool isnull;
	Datum source = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &isnull);

	return ((Form_pg_proc) GETSTRUCT(function))->prolang == ClanguageId &&
		   strcmp(TextDatumGetCString(source), symbol) == 0;
}

/* Returns NULL if the function is not one of the keyed ones. */
const KeyedFunction *
keyed_function_by_oid(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	const KeyedFunction *found = NULL;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	if (has_symbol(tuple, KEYED_SYMBOL))
		found = keyed_function_by_name(NameStr(((Form_pg_proc) GETSTRUCT(tuple))->proname));
	ReleaseSysCache(tuple);
	return found;
}

/* Does the extension have a masking function of this name, keyed or not? */
bool
is_mask_function_name(const char *name)
{
	return keyed_function_by_name(name) != NULL || strcmp(name, "partial") == 0;
}

/* The OIDs of the functions that have this name and symbol. */
static List *
find_functions(const char *name, const char *symbol)
{
	CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	List *found = NIL;

	for (int i = 0; i < candidates->n_members; i++)
	{
		HeapTuple tuple = &candidates->members[i]->tuple;

		if (has_symbol(tuple, symbol))
			found = lappend_oid(found, ((Form_pg_proc) GETSTRUCT(tuple))->oid);
	}
	ReleaseSysCacheList(candidates);
	return found;
}

/* The OIDs of the keyed functions that a role may call. */
List *
keyed_functions_executable(Oid role)
{
	List *executable = NIL;
	ListCell *cell;

	for (const KeyedFunction *function = keyed_functions; function->name != NULL; function++)
		foreach (cell, find_functions(function->name, KEYED_SYMBOL))
			if (compat_may_execute(lfirst_oid(cell), role))
				executable = lappend_oid(executable, lfirst_oid(cell));
	return executable;
}

/* The OID of apply_mask(), which the extension creates along with the keyed functions. */
static Oid
find_applier(void)
{
	List *found = find_functions("apply_mask", APPLY_SYMBOL);

	if (found == NIL)
		elog(ERROR, "function apply_mask of extension \"filterdecode\" is missing");
	return linitial_oid(found);
}

/* Is it citext, or a domain over it? */
bool
mask_type_is_citext(Oid type)
{
	FormData_pg_type base = type_lookup(getBaseType(type));

	return base.typtype == TYPTYPE_BASE && strcmp(NameStr(base.typname), "citext") == 0;
}

/* How many characters a type holds. */
int
mask_max_length(Oid type, int32 typmod)
{
	type = getBaseTypeAndTypmod(type, &typmod);
	if (type == NAMEOID)
		return NAMEDATALEN - 1;
	return (type == VARCHAROID || type == BPCHAROID) && typmod >= VARHDRSZ ? typmod - VARHDRSZ
																		   : UNLIMITED_LENGTH;
}

/* Turns the call of a keyed function into one of apply_mask(), which needs no privilege. */
Expr *
keyed_function_apply(const FuncExpr *call, int max_length)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	FuncExpr *applied = copyObject(unconstify(FuncExpr *, call));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", call->funcid);
	applied->funcid = find_applier();
	applied->args =
		list_concat(list_make2(makeConst(INTERNALOID,
										 -1,
										 InvalidOid,
										 sizeof(Datum),
										 ObjectIdGetDatum(call->funcid),
										 false,
										 true),
							   makeConst(INT4OID,
										 -1,
										 InvalidOid,
										 sizeof(int32),
										 Int32GetDatum(max_length),
										 false,
										 true)),
					expand_function_arguments(applied->args, false, call->funcresulttype, tuple));
	ReleaseSysCache(tuple);
	return (Expr *) applied;
}

/* Looks up what a call site calls. */
static CallSite *
create_call_site(MemoryContext context, Oid function)
{
	MemoryContext previous = MemoryContextSwitchTo(context);
	CallSite *site = palloc0(sizeof(CallSite));
	int nargs;

	site->function = keyed_function_by_oid(function);
	if (site->function == NULL)
		elog(ERROR, "function %u is not a keyed masking function", function);
	(void) get_func_signature(function, &site->types, &nargs);
	if (site->types[nargs - 1] != TEXTOID)
		initStringInfo(&site->input);
	MemoryContextSwitchTo(previous);
	return site;
}

/* Derives the function's own key, unless the mask key is still the same. */
static void
refresh_key(CallSite *site)
{
	const SipBlock *key = mask_key();

	if (likely(site->has_key && memcmp(key, &site->mask_key, sizeof(SipBlock)) == 0))
		return;
	site->has_key = true;
	site->mask_key = *key;
	site->key = siphash(key, site->function->name, strlen(site->function->name));
}

/* Starts a source on the text form of an argument. */
static void
hash_argument(FakeSource *source, CallSite *site, Oid type, Datum value, int max_length)
{
	StringInfo input = &site->input;

	refresh_key(site);
	if (type == TEXTOID)
	{
		text *string = DatumGetTextPP(value);

		fake_source_init(source,
						 &site->key,
						 VARDATA_ANY(string),
						 (int) VARSIZE_ANY_EXHDR(string),
						 max_length);
		return;
	}

	resetStringInfo(input);
	if (type == UUIDOID)
		fake_append_uuid(input, DatumGetUUIDP(value)->data);
	else if (type == INT8OID)
		appendStringInfo(input, INT64_FORMAT, DatumGetInt64(value));
	else
		appendStringInfoString(input,
							   TextDatumGetCString(DirectFunctionCall1(network_host, value)));
	fake_source_init(source, &site->key, input->data, input->len, max_length);
}

/* Generates a text.  An empty one stays empty, since many applications store that for NULL. */
static Datum
generate_text(const CallSite *site, FakeSource *source)
{
	/* Far smaller than initStringInfo() would make it, and enough for most. */
	StringInfoData out = {.data = palloc(64), .len = VARHDRSZ, .maxlen = 64};

	if (source->length > 0)
		site->function->generate(source, &out);
	SET_VARSIZE(out.data, out.len);
	return PointerGetDatum(out.data);
}

/* Generates an inet that has the family and the netmask of another. */
static Datum
generate_inet(const CallSite *site, FakeSource *source, Datum original)
{
	char *address = TextDatumGetCString(generate_text(site, source));

	return DirectFunctionCall2(inet_set_masklen,
							   DirectFunctionCall1(inet_in, CStringGetDatum(address)),
							   Int32GetDatum(ip_bits(DatumGetInetPP(original))));
}

/* Generates a uuid. */
static Datum
generate_uuid(const FakeSource *source)
{
	SipBlock *uuid = palloc(sizeof(SipBlock));

	StaticAssertStmt(sizeof(SipBlock) == sizeof(pg_uuid_t), "a block must be as long as a UUID");
	*uuid = fake_uuid_bytes(source);
	return PointerGetDatum(uuid);
}

/* shift_date(value, days, seed): moves it by one to "days" days of 24 hours, either way. */
static Datum
shift_date(CallSite *site, const NullableDatum *args)
{
	int64 days = DatumGetInt32(args[1].value);
	Interval shift = {0};
	FakeSource source;
	int64 drawn;

	if (days < 1)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the number of days to shift by must be positive"));
	hash_argument(&source, site, site->types[2], args[2].value, UNLIMITED_LENGTH);
	drawn = (int64) (fake_source_draw(&source, 8) % (uint64) (2 * days)) - days;
	shift.day = (int32) (drawn < 0 ? drawn : drawn + 1);

	/* A timestamptz is stored as a timestamp in UTC. */
	if (site->types[0] != DATEOID)
		return DirectFunctionCall2(timestamp_pl_interval, args[0].value, IntervalPGetDatum(&shift));
	return DirectFunctionCall2(date_pli, args[0].value, Int32GetDatum(shift.day));
}

/* Calls a keyed function. */
static Datum
call_keyed(FmgrInfo *info, Oid function, const NullableDatum *args, int max_length)
{
	FakeSource source;
	CallSite *site;

	if (unlikely(info->fn_extra == NULL))
		info->fn_extra = create_call_site(info->fn_mcxt, function);
	site = info->fn_extra;
	if (site->function->generate == NULL)
		return shift_date(site, args);

	hash_argument(&source, site, site->types[0], args[0].value, max_length);
	if (site->types[0] == UUIDOID)
		return generate_uuid(&source);
	if (site->types[0] == INETOID)
		return generate_inet(site, &source, args[0].value);
	return generate_text(site, &source);
}

COMPAT_SQL_FUNCTION(filterdecode_keyed_mask);

/* filterdecode.fake_email(value) and all the other keyed functions */
Datum
filterdecode_keyed_mask(PG_FUNCTION_ARGS)
{
	return call_keyed(fcinfo->flinfo, fcinfo->flinfo->fn_oid, fcinfo->args, UNLIMITED_LENGTH);
}

COMPAT_SQL_FUNCTION(filterdecode_apply_mask);

/* filterdecode.apply_mask(function, max_length, arguments...) */
Datum
filterdecode_apply_mask(PG_FUNCTION_ARGS)
{
	return call_keyed(fcinfo->flinfo, PG_GETARG_OID(0), fcinfo->args + 2, PG_GETARG_INT32(1));
}

COMPAT_SQL_FUNCTION(filterdecode_partial);

/*
 * filterdecode.partial(value, prefix, padding, suffix)
 *
 * A value that is so short that nothing would be hidden gives the padding alone.
 */
Datum
filterdecode_partial(PG_FUNCTION_ARGS)
{
	Datum value = PointerGetDatum(PG_GETARG_TEXT_PP(0));
	int32 prefix = PG_GETARG_INT32(1);
	Datum padding = PointerGetDatum(PG_GETARG_TEXT_PP(2));
	int32 suffix = PG_GETARG_INT32(3);
	Datum start;

	if (prefix < 0 || suffix < 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the prefix and the suffix must not be negative"));
	if (DatumGetInt32(DirectFunctionCall1(textlen, value)) <= (int64) prefix + suffix)
		return padding;
	start = DirectFunctionCall2(text_left, value, Int32GetDatum(prefix));
	return DirectFunctionCall2(textcat,
							   DirectFunctionCall2(textcat, start, padding),
							   DirectFunctionCall2(text_right, value, Int32GetDatum(suffix)));
}

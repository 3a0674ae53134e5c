/*
 * function_fingerprint.c
 *		Sums up the catalog rows that decide what an expression's functions return.
 *
 * A planned expression has only the OID of a function that is written in C.  Its
 * result still changes if an extension's update gives it another symbol, or if DDL
 * changes what it looks up: a cast to json, or a text search configuration.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/syscache.h"

#include "expr/function_fingerprint.h"
#include "expr/function_safety.h"
#include "lookup/catalog_scan.h"
#include "lookup/type_components.h"

/* Mixes a text column of a syscache's row into a hash value. */
static uint64
hash_text_column(uint64 hash, int cache, HeapTuple tuple, AttrNumber attnum)
{
	bool isnull;
	Datum value = SysCacheGetAttr(cache, tuple, attnum, &isnull);
	text *string = isnull ? NULL : DatumGetTextPP(value);

	if (string == NULL)
		return hash;
	return hash_bytes_extended((unsigned char *) VARDATA_ANY(string),
							   (int) VARSIZE_ANY_EXHDR(string),
							   hash);
}

/* Adds the code that a user's function runs.  Returns false, for check_functions_in_node(). */
static bool
add_function(Oid function, void *sum)
{
	HeapTuple tuple;
	uint64 hash;

	if (function < FirstNormalObjectId)
		return false;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	hash = hash_bytes_uint32_extended(function, ((Form_pg_proc) GETSTRUCT(tuple))->proisstrict);
	hash = hash_text_column(hash, PROCOID, tuple, Anum_pg_proc_probin);
	*(uint64 *) sum += hash_text_column(hash, PROCOID, tuple, Anum_pg_proc_prosrc);
	ReleaseSysCache(tuple);
	return false;
}

/* Adds the casts that to_json() and its kin would find for a value. */
static void
add_json_casts(uint64 *sum, Node *value)
{
	ListCell *cell;

	foreach (cell, IsA(value, RowExpr) ? ((RowExpr *) value)->args : NIL)
		add_json_casts(sum, lfirst(cell));
	foreach (cell, type_components(exprType(value)))
	{
		Oid function;

		if (lfirst_oid(cell) >= FirstNormalObjectId &&
			find_coercion_pathway(JSONOID, lfirst_oid(cell), COERCION_EXPLICIT, &function) ==
				COERCION_PATH_FUNC)
			(void) add_function(function, sum);
	}
}

/* Adds a text search dictionary's options. */
static void
add_dictionary(uint64 *sum, Oid dictionary)
{
	HeapTuple tuple = SearchSysCache1(TSDICTOID, ObjectIdGetDatum(dictionary));

	if (!HeapTupleIsValid(tuple))
		return;
	*sum += hash_text_column(dictionary, TSDICTOID, tuple, Anum_pg_ts_dict_dictinitoption);
	ReleaseSysCache(tuple);
}

/* Adds a text search configuration's mappings, or with InvalidOid those of all. */
static void
add_configuration(uint64 *sum, Oid configuration)
{
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan,
					   TSConfigMapRelationId,
					   OidIsValid(configuration) ? TSConfigMapIndexId : InvalidOid,
					   Anum_pg_ts_config_map_mapcfg,
					   configuration,
					   NULL);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		Form_pg_ts_config_map mapping = (Form_pg_ts_config_map) GETSTRUCT(tuple);

		*sum += hash_bytes_extended((unsigned char *) mapping, sizeof(*mapping), 0);
		add_dictionary(sum, mapping->mapdict);
	}
	catalog_scan_end(&scan);
}

/* Adds what a function looks up for its arguments. */
static void
add_arguments(uint64 *sum, const FuncExpr *call)
{
	bool makes_json =
		function_safety(call->funcid, call->args).dependency == DEPENDS_ON_JSON_OUTPUT;
	ListCell *cell;

	foreach (cell, call->args)
	{
		Node *arg = lfirst(cell);

		if (makes_json)
			add_json_casts(sum, arg);
		else if (exprType(arg) == REGCONFIGOID)
			add_configuration(sum,
							  IsA(arg, Const) ? DatumGetObjectId(((Const *) arg)->constvalue)
											  : InvalidOid);
		else if (exprType(arg) == REGDICTIONARYOID && IsA(arg, Const))
			add_dictionary(sum, DatumGetObjectId(((Const *) arg)->constvalue));
	}
}

/* The tree walker. */
static bool
add_node(Node *node, void *sum)
{
	if (node == NULL)
		return false;

	/* For a cast through text that would give the types' own functions, which cannot change. */
	if (!IsA(node, CoerceViaIO))
		(void) check_functions_in_node(node, add_function, sum);
	if (IsA(node, FuncExpr))
		add_arguments(sum, (FuncExpr *) node);
	return expression_tree_walker(node, add_node, sum);
}

/* A value that differs after DDL which has changed any of that.  Mostly it is 0. */
uint64
function_fingerprint(Expr *planned)
{
	uint64 sum = 0;

	(void) add_node((Node *) planned, &sum);
	return sum;
}

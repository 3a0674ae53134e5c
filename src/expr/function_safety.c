/*
 * function_safety.c
 *		Decides whether a rule may call a function.
 *
 * In general a function must be immutable and written in C.  The lists here
 * hold the exceptions either way: stable functions that depend only on settings
 * that we fix, and immutable ones that read more than their arguments.  They
 * name C symbols (prosrc), which unlike OID macros need not exist in every
 * server version, and which also identify an extension's functions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "expr/function_safety.h"
#include "lookup/invalidation.h"

/* Each list has a space on both sides of every symbol. */

/* Stable for the sake of the database's encoding, which never changes. */
static const char encoding_functions[] =
	" length_in_encoding pg_convert pg_convert_from pg_convert_to ";

/* Our own, which are stable for the sake of a key that they read from the catalogs. */
static const char keyed_mask_functions[] = " filterdecode_apply_mask filterdecode_keyed_mask ";

static const char time_zone_functions[] =
	" date_timestamptz extract_timestamptz make_timestamptz make_timestamptz_at_timezone"
	" timestamp_at_local timestamp_timestamptz timestamptz_at_local timestamptz_date"
	" timestamptz_mi_interval timestamptz_part timestamptz_pl_interval timestamptz_time"
	" timestamptz_timestamp timestamptz_timetz timestamptz_trunc timestamptz_trunc_zone"
	" date_cmp_timestamptz date_eq_timestamptz date_ne_timestamptz date_lt_timestamptz"
	" date_le_timestamptz date_gt_timestamptz date_ge_timestamptz"
	" timestamp_cmp_timestamptz timestamp_eq_timestamptz timestamp_ne_timestamptz"
	" timestamp_lt_timestamptz timestamp_le_timestamptz timestamp_gt_timestamptz"
	" timestamp_ge_timestamptz"
	" timestamptz_cmp_date timestamptz_eq_date timestamptz_ne_date timestamptz_lt_date"
	" timestamptz_le_date timestamptz_gt_date timestamptz_ge_date"
	" timestamptz_cmp_timestamp timestamptz_eq_timestamp timestamptz_ne_timestamp"
	" timestamptz_lt_timestamp timestamptz_le_timestamp timestamptz_gt_timestamp"
	" timestamptz_ge_timestamp ";

/* These depend on the locale only if their pattern asks for it. */
static const char zoneless_pattern_functions[] = " interval_to_char timestamp_to_char to_date ";
static const char zoned_pattern_functions[] = " timestamptz_to_char to_timestamp ";
static const char number_pattern_functions[] =
	" float4_to_char float8_to_char int4_to_char int8_to_char numeric_to_char numeric_to_number ";

static const char text_output_functions[] =
	" array_to_text array_to_text_null text_concat text_concat_ws text_format text_format_nv ";

static const char json_output_functions[] =
	" array_to_json array_to_json_pretty json_build_array json_build_array_noargs"
	" json_build_object json_build_object_noargs jsonb_build_array jsonb_build_array_noargs"
	" jsonb_build_object jsonb_build_object_noargs row_to_json row_to_json_pretty to_json"
	" to_jsonb ";

/* Refused, but each has an immutable form that names the configuration. */
static const char text_search_functions[] =
	" json_string_to_tsvector json_to_tsvector jsonb_string_to_tsvector jsonb_to_tsvector"
	" phraseto_tsquery plainto_tsquery to_tsquery to_tsvector ts_headline ts_headline_json"
	" ts_headline_json_opt ts_headline_jsonb ts_headline_jsonb_opt ts_headline_opt ts_match_tq"
	" ts_match_tt websearch_to_tsquery ";

/* Refused, since ALTER TYPE ... ADD VALUE changes their result for rows already sent. */
static const char enum_functions[] = " enum_first enum_last enum_range_all enum_range_bounds ";

/* Declared immutable, but they read the timeline or the partition tree. */
static const char server_state_functions[] =
	" pg_partition_root pg_walfile_name pg_walfile_name_offset ";

/* Declared immutable by PostGIS, but they query its table spatial_ref_sys. */
static const char spatial_ref_sys_functions[] =
	" LWGEOM_asGML TWKBFromLWGEOM geography_area geography_as_gml"
	" geography_azimuth geography_centroid geography_distance geography_distance_knn"
	" geography_distance_tree geography_distance_uncached geography_dwithin"
	" geography_dwithin_uncached geography_intersects geography_length geography_perimeter"
	" geography_project geometry_to_json geometry_to_jsonb transform ";

static const char generated_column_hint[] =
	"Store its result in a column declared GENERATED ALWAYS AS (...) STORED.";
static const char ordinary_column_hint[] = "Use a constant, or store the value in a column.";

/* Is the symbol in one of the lists above? */
static bool
is_listed(const char *list, const char *symbol)
{
	size_t length = strlen(symbol);

	for (const char *at = list + 1; length > 0 && (at = strstr(at, symbol)) != NULL; at++)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

/* Returns a text attribute of a pg_proc row, or NULL. */
static char *
text_attribute(HeapTuple function, AttrNumber attnum)
{
	bool isnull;
	Datum value = SysCacheGetAttr(PROCOID, function, attnum, &isnull);

	return isnull ? NULL : TextDatumGetCString(value);
}

/* Marks the function as refused. */
static void
refuse(FunctionSafety *safety, const char *refused_as, const char *hint)
{
	safety->refused_as = refused_as;
	safety->hint = hint;
}

/* Returns a call's last argument if that is a constant, else NULL. */
static char *
constant_pattern(List *args)
{
	Const *pattern = args != NIL ? llast(args) : NULL;

	if (pattern == NULL || !IsA(pattern, Const) || pattern->constisnull)
		return NULL;
	return TextDatumGetCString(pattern->constvalue);
}

/* Refuses to_char() or its kin on a time unless the pattern lacks TM, which reads lc_time. */
static void
classify_time_pattern(FunctionSafety *safety, List *args)
{
	const char *pattern = constant_pattern(args);

	if (pattern == NULL || strstr(pattern, "TM") != NULL || strstr(pattern, "tm") != NULL)
		refuse(safety, "stable function", "Use a constant pattern without the prefix TM.");
}

/* Likewise for numbers, where D, G, L and S read lc_numeric or lc_monetary. */
static void
classify_number_pattern(FunctionSafety *safety, List *args)
{
	const char *pattern = constant_pattern(args);

	if (pattern == NULL || strpbrk(pattern, "DGLSdgls") != NULL)
		refuse(safety,
			   "stable function",
			   "Use a constant pattern without D, G, L or S, such as 'FM9,999.00'.");
}

/* Classifies a built-in function that is declared stable. */
static void
classify_stable(FunctionSafety *safety, const char *symbol, List *args)
{
	if (is_listed(time_zone_functions, symbol))
		safety->dependency = DEPENDS_ON_TIME_ZONE;
	else if (is_listed(text_output_functions, symbol))
		safety->dependency = DEPENDS_ON_TEXT_OUTPUT;
	else if (is_listed(json_output_functions, symbol))
		safety->dependency = DEPENDS_ON_JSON_OUTPUT;
	else if (is_listed(zoned_pattern_functions, symbol))
	{
		safety->dependency = DEPENDS_ON_TIME_ZONE;
		classify_time_pattern(safety, args);
	}
	else if (is_listed(zoneless_pattern_functions, symbol))
		classify_time_pattern(safety, args);
	else if (is_listed(number_pattern_functions, symbol))
		classify_number_pattern(safety, args);
	else if (is_listed(text_search_functions, symbol))
		refuse(safety,
			   "stable function",
			   "Name the text search configuration, as in to_tsvector('english', body).");
	else if (is_listed(enum_functions, symbol))
		refuse(safety, "stable function", "Write out the labels.");
	else if (!is_listed(encoding_functions, symbol))
		refuse(safety, "stable function", ordinary_column_hint);
}

/* Classifies a C function that is declared immutable. */
static void
classify_immutable(FunctionSafety *safety, const char *symbol, const char *library)
{
	if (library != NULL)
	{
		if (strstr(library, "postgis") != NULL && is_listed(spatial_ref_sys_functions, symbol))
			refuse(safety, "table-reading function", generated_column_hint);
	}
	else if (strcmp(symbol, "satisfies_hash_partition") == 0)
		refuse(safety, "table-locking function", "Name the partition instead.");
	else if (is_listed(server_state_functions, symbol))
		refuse(safety, "server-dependent function", ordinary_column_hint);
}

/* Refuses a function in SQL or a procedural language.  What can be inlined does not get here. */
static void
refuse_language(FunctionSafety *safety, Form_pg_proc form)
{
	refuse(
		safety,
		psprintf("%s function", get_language_name(form->prolang, false)),
		form->provolatile == PROVOLATILE_IMMUTABLE
			? "Rewrite it as an SQL function that returns one expression, or store its result in a column declared GENERATED ALWAYS AS (...) STORED."
			: "Rewrite it as an SQL function that returns one expression, or store its result in a column.");
}

/* Does it take any array, range or row? */
static bool
is_polymorphic(Form_pg_proc form)
{
	for (int i = 0; i < form->pronargs; i++)
	{
		Oid type = form->proargtypes.values[i];

		if (type == RECORDOID || (IsPolymorphicType(type) && type != ANYENUMOID))
			return true;
	}
	return false;
}

/*
 * Classifies a call, and records that the stream depends on the function.
 * "args" is NIL where the server finds the function by itself, as for a cast.
 */
FunctionSafety
function_safety(Oid function, List *args)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	FunctionSafety safety = {0};
	Form_pg_proc form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	inval_depend_on_function(function);

	if (form->proretset)
		refuse(&safety, "set-returning function", "Output the array or document whole.");
	else if (form->prolang != INTERNALlanguageId && form->prolang != ClanguageId)
		refuse_language(&safety, form);
	else if (form->provolatile == PROVOLATILE_VOLATILE)
		refuse(&safety, "volatile function", ordinary_column_hint);
	else if (form->provolatile == PROVOLATILE_IMMUTABLE)
		classify_immutable(&safety,
						   text_attribute(tuple, Anum_pg_proc_prosrc),
						   text_attribute(tuple, Anum_pg_proc_probin));
	else if (function < FirstGenbkiObjectId)
		classify_stable(&safety, text_attribute(tuple, Anum_pg_proc_prosrc), args);
	else if (!is_listed(keyed_mask_functions, text_attribute(tuple, Anum_pg_proc_prosrc)))
		refuse(&safety, "stable function", ordinary_column_hint);

	safety.polymorphic = is_polymorphic(form);
	if (list_length(args) < form->pronargs && form->pronargdefaults > 0)
		safety.default_args = stringToNode(text_attribute(tuple, Anum_pg_proc_proargdefaults));
	ReleaseSysCache(tuple);
	return safety;
}

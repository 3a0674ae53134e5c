/*
 * mask_expr.c
 *		Turns a line of masks into an expression for one column.
 *
 * The result is cast to the column's type, which cuts it to the column's width.
 * A domain only lends its name: its constraints may call code that cannot run
 * while decoding, and a column that nothing covers is NULL whatever they say.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"

#include "base/closest_match.h"
#include "base/compat.h"
#include "expr/expr_safety.h"
#include "expr/expr_vars.h"
#include "expr/search_path.h"
#include "lookup/rel_lookup.h"
#include "lookup/type_lookup.h"
#include "masks/mask_expr.h"
#include "masks/mask_functions.h"

/* The state of one call of mask_expr_build(). */
typedef struct MaskBuilder
{
	ExprParser parser; /* first, since the parser's hooks are given its address */
	PreParseColumnRefHook resolve_other_column;
	const MaskSet *set;
	const MaskLine *line;
	Var *value;
	int max_length;
	ColumnMask result;
} MaskBuilder;

/* Is there a function of this name in any schema? */
static bool
function_exists(const char *name)
{
	CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	bool exists = candidates->n_members > 0;

	ReleaseSysCacheList(candidates);
	return exists;
}

/* Raises the error for one of our functions, in a database that lacks them. */
static void
report_missing_extension(const char *name)
{
	ereport(
		ERROR,
		errcode(ERRCODE_UNDEFINED_FUNCTION),
		errmsg(
			"function %s needs extension \"filterdecode\", in version 1.1.0 or later, at the time of the change",
			name),
		OidIsValid(get_extension_oid("filterdecode", true))
			? errhint("As a superuser, run:\nALTER EXTENSION filterdecode UPDATE;")
			: errhint("As a superuser, run:\nCREATE EXTENSION filterdecode;"));
}

/* Refuses a call of a function that no schema has, if it is ours or nearly has such a name. */
static void
require_function(const MaskLine *line, const FuncCall *call)
{
	const char *name = strVal(llast(call->funcname));
	ClosestMatch closest = {.given = name};

	if (function_exists(name))
		return;
	if (is_mask_function_name(name))
		report_missing_extension(name);
	for (const KeyedFunction *function = keyed_functions; function->name != NULL; function++)
		closest_match_consider(&closest, function->name);
	if (closest.nearest != NULL)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("function %s does not exist", name),
				errhint("Perhaps you meant \"%s\".", closest.nearest),
				errposition(pg_mbstrlen_with_len(line->expression, Max(call->location, 0)) + 1));
}

/* A raw tree walker that applies require_function() to each call. */
static bool
require_functions(Node *node, void *line)
{
	if (node != NULL && IsA(node, FuncCall))
		require_function(line, (FuncCall *) node);
	return raw_expression_tree_walker(node, require_functions, line);
}

/* Gives a better error than the parser would for a function that is missing. */
void
mask_expr_require_functions(const MaskLine *line)
{
	(void) require_functions(line->raw, unconstify(MaskLine *, line));
}

/* The p_pre_columnref_hook of a mask, in which "value" is the column that it masks. */
static Node *
resolve_reference(ParseState *pstate, ColumnRef *reference)
{
	MaskBuilder *builder = pstate->p_ref_hook_state;

	if (!mask_is_value_reference((Node *) reference))
		return builder->resolve_other_column(pstate, reference);
	search_path_add_type(pstate, reference->location, builder->value->vartype);
	return (Node *) copyObject(builder->value);
}

/* A raw expression, cast to a column's type without any domain. */
static Node *
cast_to_base_type(Node *raw, const Var *column)
{
	TypeCast *cast = makeNode(TypeCast);
	int32 typmod = column->vartypmod;
	FormData_pg_type type = type_lookup(getBaseTypeAndTypmod(column->vartype, &typmod));

	cast->arg = raw;
	cast->typeName =
		makeTypeNameFromNameList(list_make2(makeString(get_namespace_name(type.typnamespace)),
											makeString(pstrdup(NameStr(type.typname)))));
	cast->typeName->typemod = typmod;
	cast->location = -1;
	return (Node *) cast;
}

/* Refuses a keyed function that the reader could call neither at start nor at this change. */
static void
require_execute(const MaskSet *set, Oid function)
{
	if (set->check_privileges && !list_member_oid(set->executable, function) &&
		!compat_may_execute(function, GetUserId()))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for function %s", get_func_name(function)),
				errdetail("A role that may call it can test guesses against a masked copy."),
				errhint("To allow that, run:\nGRANT EXECUTE ON FUNCTION %s TO %s;",
						format_procedure_qualified(function),
						quote_identifier(GetUserNameFromId(GetUserId(), false))));
}

/* A tree mutator that sends each call of a keyed function through apply_mask(). */
static Node *
apply_keyed_calls(Node *node, void *arg)
{
	MaskBuilder *builder = arg;
	const KeyedFunction *keyed;

	node = expression_tree_mutator(node, apply_keyed_calls, arg);
	keyed = node && IsA(node, FuncExpr) ? keyed_function_by_oid(((FuncExpr *) node)->funcid) : NULL;
	if (keyed == NULL)
		return node;

	require_execute(builder->set, ((FuncExpr *) node)->funcid);
	builder->result.is_keyed = true;
	builder->result.full_length = Max(builder->result.full_length, keyed->full_length);
	return (Node *) keyed_function_apply((FuncExpr *) node, builder->max_length);
}

/* An expression without the casts between string types around it. */
static Node *
strip_string_casts(Node *node)
{
	while (IsA(node, RelabelType) ||
		   (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcformat != COERCE_EXPLICIT_CALL &&
			((FuncExpr *) node)->funcid == F_TEXT_BPCHAR))
		node = IsA(node, RelabelType) ? (Node *) ((RelabelType *) node)->arg
									  : linitial(((FuncExpr *) node)->args);
	return node;
}

/* Is it the column itself?  Or for citext, whose equality ignores case, lower() of it? */
static bool
is_whole_value(const MaskBuilder *builder, Node *node)
{
	node = strip_string_casts(node);
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_LOWER_TEXT &&
		mask_type_is_citext(builder->value->vartype))
		node = strip_string_casts(linitial(((FuncExpr *) node)->args));
	return IsA(node, Var) && ((Var *) node)->varattno == builder->value->varattno;
}

/* Does an analyzed mask, cast to its column's type, keep distinct values distinct? */
static bool
keeps_distinct(const MaskBuilder *builder, Node *node)
{
	const KeyedFunction *keyed;

	if (IsA(node, FuncExpr) && exprIsLengthCoercion(node, NULL) &&
		builder->max_length != UNLIMITED_LENGTH)
		node = linitial(((FuncExpr *) node)->args);
	node = strip_string_casts(node);
	if (!IsA(node, FuncExpr) ||
		(keyed = keyed_function_by_oid(((FuncExpr *) node)->funcid)) == NULL)
		return is_whole_value(builder, node);
	return keyed->distinct_length > 0 && builder->max_length >= keyed->distinct_length &&
		   is_whole_value(builder, linitial(((FuncExpr *) node)->args));
}

/* Analyzes the line's expression, and sets the builder's result. */
static void
analyze(MaskBuilder *builder)
{
	ExprParser *parser = &builder->parser;
	const Var *value = builder->value;
	Node *expr;

	builder->resolve_other_column = parser->pstate->p_pre_columnref_hook;
	parser->pstate->p_pre_columnref_hook = resolve_reference;
	parser->rowtypes = expr_check_operand_type(parser->pstate, -1, value->vartype);
	if (mask_line_names_table(builder->line))
		parser->from = makeRangeVar(unconstify(char *, builder->line->schema.name),
									unconstify(char *, builder->line->table.name),
									-1);

	mask_expr_require_functions(builder->line);
	expr = (Node *) expr_parse_value(parser, cast_to_base_type(builder->line->raw, value));
	builder->result.keeps_distinct = keeps_distinct(builder, expr);
	builder->result.expr = (Expr *) makeRelabelType((Expr *) apply_keyed_calls(expr, builder),
													value->vartype,
													value->vartypmod,
													value->varcollid,
													COERCE_IMPLICIT_CAST);
}

/* Is the raw node the word NULL? */
static bool
is_null_literal(const Node *raw)
{
	return IsA(raw, A_Const) && ((const A_Const *) raw)->isnull;
}

/* Runs the parser for a column, or refuses a tie. */
static void
build(MaskBuilder *builder, const MaskLine *tie, Relation table)
{
	const MaskLine *line = builder->line;
	MaskLocator locator;

	expr_parse_begin(&builder->parser, builder->set->env, NULL, line->expression);
	mask_locate_begin(&locator, builder->set->text, line->expression_offset);
	locator.table = rel_label(rel_require(RelationGetRelid(table)));
	if (tie != NULL)
		mask_refuse_tie(line, tie);
	builder->parser.relation = table;
	analyze(builder);
	mask_locate_end(&locator);
	expr_parse_end(&builder->parser);
}

/* Throws the current error on, with its place in the message, which is all that check() shows. */
static void
rethrow_with_place(const MaskLine *line, const char *column)
{
	ErrorData *error = CopyErrorData();

	FlushErrorState();
	error->message =
		psprintf("%s (line %d of the masks, column \"%s\")", error->message, line->number, column);
	if (error->sqlerrcode == ERRCODE_UNDEFINED_FUNCTION && error->internalpos > 0 &&
		line->column.kind != GLOB_EXACT)
		error->hint = "Give the column a line of its own, with a mask for its type.";
	ReThrowError(error);
}

/* Makes the expression that stands for a column, or raises an error that gives the line. */
ColumnMask
mask_expr_build(const MaskSet *set, ColumnMatch match, Relation table, AttrNumber attnum)
{
	MemoryContext context = CurrentMemoryContext;
	Var *value = (Var *) expr_column_var(table, attnum);
	MaskBuilder builder = {.set = set, .line = match.line, .value = value};

	if (match.tie == NULL && (match.line == NULL || is_null_literal(match.line->raw)))
		return (ColumnMask){
			(Expr *) makeNullConst(value->vartype, value->vartypmod, value->varcollid)};
	if (match.tie == NULL && !match.line->hides)
		return (ColumnMask){(Expr *) value, true};

	builder.max_length = mask_max_length(value->vartype, value->vartypmod);
	PG_TRY();
	{
		build(&builder, match.tie, table);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		rethrow_with_place(match.line,
						   NameStr(TupleDescAttr(RelationGetDescr(table), attnum - 1)->attname));
	}
	PG_END_TRY();
	return builder.result;
}

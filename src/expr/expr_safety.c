/*
 * expr_safety.c
 *		Decides which expressions are safe to evaluate while decoding.
 *
 * Decoding runs under a historic snapshot in which only the catalogs can be
 * read, and must give the same result each time that it reads the same WAL.
 * So an expression may not run a user's SQL or PL code, lock a table, or
 * depend on the clock or the session.  Whatever is not listed here is refused.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "expr/expr_safety.h"
#include "expr/stable_functions.h"
#include "lookup/invalidation.h"
#include "lookup/type_components.h"

typedef struct Vetting
{
	ParseState *pstate;
	int location; /* of the nearest enclosing node that has one */
	bool planned; /* built-in SQL functions should have been inlined */
	bool in_domain_check;
} Vetting;

static bool vet_node(Node *node, void *arg);
static void vet_function(const Vetting *vetting, Oid function, List *args);

void
expr_refuse(ParseState *pstate, int location, const char *construct, const char *hint)
{
	bool located = pstate != NULL && location >= 0;

	ereport(ERROR,
			errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s is not allowed in a rule", construct),
			located ? errdetail("It is at character %d of the rule.",
								pg_mbstrlen_with_len(pstate->p_sourcetext, location) + 1)
					: 0,
			errhint("%s", hint),
			parser_errposition(pstate, location));
}

static void
refuse(const Vetting *vetting, const char *construct, const char *hint)
{
	if (vetting->in_domain_check)
		expr_refuse(vetting->pstate,
					vetting->location,
					psprintf("a domain whose CHECK uses %s", construct),
					"Cast to the domain's base type instead.");
	expr_refuse(vetting->pstate, vetting->location, construct, hint);
}

/* The server locks a table to look into a value of its row type. */
void
expr_check_operand_type(ParseState *pstate, int location, Oid type)
{
	ListCell *cell;

	if (type < FirstGenbkiObjectId && !OidIsValid(get_typ_typrelid(type)))
		return;
	foreach (cell, type_components(type))
	{
		Oid relid = get_typ_typrelid(lfirst_oid(cell));

		if (OidIsValid(relid) && get_rel_relkind(relid) != RELKIND_COMPOSITE_TYPE)
			expr_refuse(pstate,
						location,
						psprintf("an expression on row type %s", format_type_be(lfirst_oid(cell))),
						"Output the column as it is, or declare its type with CREATE TYPE.");
	}
}

static void
vet_cast(const Vetting *vetting, Oid from, Oid to)
{
	Oid function;

	if (find_coercion_pathway(to, from, COERCION_EXPLICIT, &function) == COERCION_PATH_FUNC)
		vet_function(vetting, function, NIL);
}

/* Output functions are all C, and pinned settings make most of them constant. */
static void
vet_printed(const Vetting *vetting, Node *value, StableReason how)
{
	Oid type = exprType(value);
	ListCell *cell;

	if (IsA(value, RowExpr))
	{
		check_stack_depth();
		foreach (cell, ((RowExpr *) value)->args)
			vet_printed(vetting, lfirst(cell), how);
		return;
	}

	if (type == RECORDOID || type == RECORDARRAYOID || type_output_depends_on_session(type))
		refuse(vetting,
			   psprintf("converting type %s to text", format_type_be(type)),
			   "Output the value as it is.");
	if (how == STABLE_CASTS_TO_TEXT)
		vet_cast(vetting, type, TEXTOID);
	if (how == STABLE_CASTS_TO_JSON)
		foreach (cell, type_components(type))
			if (lfirst_oid(cell) >= FirstNormalObjectId)
				vet_cast(vetting, lfirst_oid(cell), JSONOID);
}

static const char *
mutable_function_hint(Form_pg_proc form)
{
	for (int i = 0; i < form->pronargs; i++)
		if (form->proargtypes.values[i] == TIMESTAMPTZOID || form->prorettype == TIMESTAMPTZOID)
			return "If it depends on the time zone, apply AT TIME ZONE 'UTC' to its argument first, or cast a date to timestamp.";
	return "Use a constant, or store the value in a column.";
}

/* For functions that the server finds through an operator class. */
static void
vet_support(const Vetting *vetting, List *functions)
{
	ListCell *cell;

	foreach (cell, functions)
		if (lfirst_oid(cell) >= FirstNormalObjectId)
			vet_function(vetting, lfirst_oid(cell), NIL);
}

/* A function that takes any array, range or row may compare what is in it. */
static bool
is_generic(Form_pg_proc form)
{
	for (int i = 0; i < form->pronargs; i++)
		if (form->proargtypes.values[i] == RECORDOID ||
			(IsPolymorphicType(form->proargtypes.values[i]) &&
			 form->proargtypes.values[i] != ANYENUMOID))
			return true;
	return false;
}

static void
vet_compared(const Vetting *vetting, List *values)
{
	ListCell *cell;

	foreach (cell, values)
		vet_support(vetting, type_comparators(exprType(lfirst(cell))));
}

/* An anonymous row's type does not tell what is in it. */
static void
vet_row(const Vetting *vetting, RowExpr *row)
{
	if (row->row_typeid == RECORDOID)
		vet_compared(vetting, row->args);
}

static Node *
default_arguments(HeapTuple function)
{
	bool isnull;
	Datum stored = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proargdefaults, &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(stored));
}

static void
vet_function(const Vetting *vetting, Oid function, List *args)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	StableReason excuse = stable_function_reason(function, args);
	const char *kind = NULL;
	const char *hint = NULL;
	Form_pg_proc form;
	Node *defaults;
	bool generic;
	ListCell *cell;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	inval_depend_on_function(function);

	if (form->prolang != INTERNALlanguageId && form->prolang != ClanguageId &&
		(function >= FirstGenbkiObjectId || vetting->planned))
	{
		kind = psprintf("%s function", get_language_name(form->prolang, false));
		hint = "Write out its expression in the rule, or store its result in a generated column.";
	}
	else if (form->proretset)
	{
		kind = "set-returning function";
		hint = "Output the array or document whole.";
	}
	else if (form->provolatile != PROVOLATILE_IMMUTABLE && excuse == STABLE_NONE)
	{
		kind = form->provolatile == PROVOLATILE_STABLE ? "stable function" : "volatile function";
		hint = mutable_function_hint(form);
	}
	else if (function == F_SATISFIES_HASH_PARTITION)
	{
		kind = "table-locking function";
		hint = "Name the partition instead.";
	}
	defaults = list_length(args) < form->pronargs ? default_arguments(tuple) : NULL;
	generic = is_generic(form);
	ReleaseSysCache(tuple);

	if (kind != NULL)
		refuse(vetting, psprintf("%s %s", kind, format_procedure(function)), hint);
	if (excuse > STABLE_CONSTANT)
		foreach (cell, args)
			vet_printed(vetting, lfirst(cell), excuse);
	else if (generic)
		vet_compared(vetting, args);
	(void) vet_node(defaults, unconstify(Vetting *, vetting));
}

static void
vet_domain(const Vetting *vetting, Oid type)
{
	Vetting inner = *vetting;
	Expr *checks = (Expr *) type_domain_checks(type);

	inner.in_domain_check = true;
	inner.planned = false;
	(void) vet_node((Node *) checks, &inner);
	inner.planned = true;
	if (checks != NULL && vetting->planned)
		(void) vet_node((Node *) expression_planner(checks), &inner);
}

/* Reading a value from text checks its domains, and orders its ranges' bounds. */
static void
vet_read_from_text(const Vetting *vetting, Oid type)
{
	ListCell *cell;

	expr_check_operand_type(vetting->pstate, vetting->location, type);
	foreach (cell, type_components(type))
	{
		vet_domain(vetting, lfirst_oid(cell));
		if (type_is_range(lfirst_oid(cell)))
			vet_support(vetting, type_comparators(lfirst_oid(cell)));
	}
}

/* There a domain's CHECKs are planned as rows come, when no SQL function can run. */
static void
vet_built_from_text(const Vetting *vetting, Oid type)
{
	Vetting inner = *vetting;
	ListCell *cell;

	vet_read_from_text(vetting, type);
	inner.in_domain_check = true;
	inner.planned = true;
	foreach (cell, type_components(type))
		(void) vet_node((Node *) type_domain_checks(lfirst_oid(cell)), &inner);
}

static void
vet_call(const Vetting *vetting, Oid function, List *args, Oid result)
{
	vet_function(vetting, function, args);

	/* An extension may fill a row from text, as hstore's populate_record() does. */
	if (function >= FirstNormalObjectId)
		vet_built_from_text(vetting, result);

	/* A range's constructor compares its bounds. */
	if (type_is_range(result))
		vet_support(vetting, type_comparators(result));
}

/* Lists of constants, and many views on a table, are looked up by hash. */
static void
vet_operator(const Vetting *vetting, Oid opno, List *args, Oid result)
{
	RegProcedure left;
	RegProcedure right;

	vet_call(vetting, get_opcode(opno), args, result);
	if (get_op_hash_functions(opno, &left, &right))
		vet_support(vetting, list_make2_oid(left, right));
}

/* A row's text could say 'now', so only immutable input functions will do. */
static void
vet_io_cast(const Vetting *vetting, CoerceViaIO *cast)
{
	ListCell *cell;

	vet_printed(vetting, (Node *) cast->arg, STABLE_PRINTS);
	vet_built_from_text(vetting, cast->resulttype);
	foreach (cell, type_components(cast->resulttype))
	{
		Oid type = lfirst_oid(cell);
		Oid input;
		Oid parameter;

		getTypeInputInfo(type, &input, &parameter);
		if (get_typtype(type) == TYPTYPE_BASE && !type_is_array(type) &&
			func_volatile(input) != PROVOLATILE_IMMUTABLE)
			refuse(vetting,
				   psprintf("a cast from text to %s", format_type_be(type)),
				   "Store the value in a column of that type, or keep it as text.");
	}
}

static bool
names_a_moment(const char *literal)
{
	static const char *const moments[] = {"now", "today", "tomorrow", "yesterday"};
	char *lower = asc_tolower(literal, strlen(literal));

	for (size_t i = 0; i < lengthof(moments); i++)
		for (const char *at = lower; (at = strstr(at, moments[i])) != NULL; at++)
			if ((at == lower || !isalpha((unsigned char) at[-1])) &&
				!isalpha((unsigned char) at[strlen(moments[i])]))
				return true;
	return false;
}

/* Must precede the call of the type's input function. */
void
expr_check_literal(ParseState *pstate, int location, Oid type, const char *literal)
{
	Vetting vetting = {.pstate = pstate, .location = location};
	ListCell *cell;

	vet_read_from_text(&vetting, type);
	foreach (cell, type_components(type))
		if (TypeCategory(lfirst_oid(cell)) == TYPCATEGORY_DATETIME && names_a_moment(literal))
			refuse(&vetting,
				   psprintf("the changing literal '%s'", literal),
				   "Write out the date or time.");
}

static void
vet_row_comparison(const Vetting *vetting, RowCompareExpr *comparison)
{
	ListCell *cell;

	foreach (cell, comparison->opnos)
		vet_function(vetting, get_opcode(lfirst_oid(cell)), NIL);
	foreach (cell, comparison->opfamilies)
		vet_support(vetting, opfamily_functions(NIL, lfirst_oid(cell)));
	vet_compared(vetting, comparison->largs);
}

static void
refuse_node(const Vetting *vetting, Node *node)
{
	switch (nodeTag(node))
	{
		case T_Aggref:
			refuse(vetting,
				   psprintf("aggregate function %s", format_procedure(((Aggref *) node)->aggfnoid)),
				   "Stream the rows, and aggregate them in the copy.");
			break;
		case T_SubLink:
			refuse(vetting,
				   "a subquery",
				   "List the values, or store what it looks up in a column of the table.");
			break;
		case T_SQLValueFunction:
			refuse(vetting,
				   "a session value such as CURRENT_DATE or CURRENT_USER",
				   "Use a constant, or store the value in a column.");
			break;
		default:
			refuse(vetting,
				   "this kind of expression",
				   "Use columns, constants, operators and immutable functions.");
	}
}

static void
vet_own_part(const Vetting *vetting, Node *node)
{
	switch (nodeTag(node))
	{
		case T_Var:
			if (((Var *) node)->varattno <= 0)
				refuse(vetting,
					   ((Var *) node)->varattno == 0 ? "a whole-row reference" : "a system column",
					   "Name the table's own columns.");
			break;
		case T_FuncExpr:
			vet_call(vetting,
					 ((FuncExpr *) node)->funcid,
					 ((FuncExpr *) node)->args,
					 exprType(node));
			break;
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			vet_operator(vetting, ((OpExpr *) node)->opno, ((OpExpr *) node)->args, exprType(node));
			break;
		case T_ScalarArrayOpExpr:
			vet_operator(vetting,
						 ((ScalarArrayOpExpr *) node)->opno,
						 ((ScalarArrayOpExpr *) node)->args,
						 BOOLOID);
			break;
		case T_MinMaxExpr:
			vet_compared(vetting, ((MinMaxExpr *) node)->args);
			break;
		case T_RowExpr:
			vet_row(vetting, (RowExpr *) node);
			break;
		case T_RowCompareExpr:
			vet_row_comparison(vetting, (RowCompareExpr *) node);
			break;
		case T_CoerceViaIO:
			vet_io_cast(vetting, (CoerceViaIO *) node);
			break;
		case T_CoerceToDomain:
			vet_domain(vetting, ((CoerceToDomain *) node)->resulttype);
			break;
		case T_ArrayCoerceExpr:
		case T_ArrayExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_CoerceToDomainValue:
		case T_CollateExpr:
		case T_Const:
		case T_FieldSelect:
		case T_NamedArgExpr:
		case T_NullTest:
		case T_RelabelType:
		case T_SubscriptingRef:
			break;
		default:
			refuse_node(vetting, node);
	}
}

/* An operator's own position, where exprLocation() gives its operand's. */
static int
own_location(const Node *node)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
			return ((const FuncExpr *) node)->location;
		case T_OpExpr:
			return ((const OpExpr *) node)->location;
		case T_SubLink:
			return ((const SubLink *) node)->location;
		default:
			return -1;
	}
}

static bool
vet_node(Node *node, void *arg)
{
	Vetting vetting = *(Vetting *) arg;
	bool operands_first;

	if (node == NULL || IsA(node, List))
		return expression_tree_walker(node, vet_node, &vetting);
	CHECK_FOR_INTERRUPTS();
	if (vetting.pstate != NULL && !vetting.in_domain_check)
	{
		int location = own_location(node) >= 0 ? own_location(node) : exprLocation(node);

		if (location >= 0)
			vetting.location = location;
	}

	/* In now() - interval '1 day' it is now() that should be named. */
	operands_first = IsA(node, OpExpr);
	if (operands_first)
		(void) expression_tree_walker(node, vet_node, &vetting);
	vet_own_part(&vetting, node);
	expr_check_operand_type(vetting.pstate, vetting.location, exprType(node));
	return !operands_first && expression_tree_walker(node, vet_node, &vetting);
}

static void
vet_tree(ParseState *pstate, Node *expr, bool planned)
{
	Vetting vetting = {.pstate = pstate, .location = -1, .planned = planned};

	/* A bare column is not looked into, so it may be of any type. */
	if (expr != NULL && IsA(expr, Var))
		vet_own_part(&vetting, expr);
	else
		(void) vet_node(expr, &vetting);
}

void
expr_check_safety(ParseState *pstate, Node *expr)
{
	vet_tree(pstate, expr, false);
}

/*
 * Planning runs functions on constants, so vetting comes first.  It also brings
 * in the bodies of built-in SQL functions, so vetting comes again.
 */
Expr *
expr_check_and_plan(Expr *expr)
{
	vet_tree(NULL, (Node *) expr, false);
	if (IsA(expr, Var))
		return expr;
	expr = expression_planner(expr);
	vet_tree(NULL, (Node *) expr, true);
	return expr;
}

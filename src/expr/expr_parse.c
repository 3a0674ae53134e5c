/*
 * expr_parse.c
 *		Turns the consumer's SQL text into checked expressions, taking no lock.
 *
 * parse_analyze() would lock the table, so the parser gets no range table, and
 * a hook resolves columns instead.
 *
 * The parser also reads a string literal as soon as it knows the type, which
 * runs the constraints of any domain within.  For a parameter it asks a hook
 * instead, so literals pass through the parser as parameters with negative
 * numbers, and are read only once their type has been checked.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_type.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/fixed_gucs.h"
#include "expr/expr_parse.h"
#include "expr/expr_safety.h"
#include "expr/expr_size.h"
#include "expr/expr_vars.h"
#include "expr/search_path.h"
#include "expr/unknown_column.h"
#include "lookup/invalidation.h"
#include "lookup/rowtype_cache.h"

/* A string literal whose type is not known yet. */
typedef struct DeferredLiteral
{
	const char *text;
	CoercionContext coercion; /* the parser's hook is not told */
} DeferredLiteral;

/* The arguments and result of run_parser(). */
typedef struct Transformation
{
	ParseState *pstate;
	Node *expr; /* raw at first; NULL in the end if it cannot be cast to "type" */
	Oid type; /* or InvalidOid for any */
} Transformation;

/* An error context callback.  A position is in our text, not in the command that passed it. */
static void
locate_error(void *arg)
{
	ExprParser *parser = arg;
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(parser->text);
	}
	if (parser->option == NULL)
		return;

	if (geterrcode() == ERRCODE_SYNTAX_ERROR && position > 0)
		errhint_typographic_quotes(parser->text);
	if (position > 0)
		errcontext("option \"%s\", at character %d", parser->option, position);
	else if (getinternalerrposition() == 0)
		errcontext("option \"%s\"", parser->option);
}

/* Refuses a column reference that is qualified by anything but the rule's table. */
static void
check_qualifier(ExprParser *parser, const ColumnRef *reference)
{
	const RangeVar *from = parser->from;
	int count = list_length(reference->fields) - 1;
	const char *table = from ? from->relname : RelationGetRelationName(parser->relation);
	const char *schema = from && from->schemaname
							 ? from->schemaname
							 : get_namespace_name(RelationGetNamespace(parser->relation));

	if (from != NULL && from->alias != NULL)
	{
		table = from->alias->aliasname;
		schema = NULL;
	}
	if (count == 0 ||
		(count <= 2 && strcmp(strVal(list_nth(reference->fields, count - 1)), table) == 0 &&
		 (count == 1 ||
		  (schema != NULL && strcmp(strVal(linitial(reference->fields)), schema) == 0))))
		return;
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("\"%s\" does not refer to the rule's table",
				   NameListToString(reference->fields)),
			errhint("Qualify the column with \"%s\", or not at all.", table),
			parser_errposition(parser->pstate, reference->location));
}

/* Returns the Var for a reference to one of the table's own columns. */
static Node *
resolve_column(ParseState *pstate, ColumnRef *reference)
{
	ExprParser *parser = pstate->p_ref_hook_state;
	const char *name;
	AttrNumber attnum;
	Var *var;

	check_qualifier(parser, reference);
	if (IsA(llast(reference->fields), A_Star))
		expr_refuse(pstate,
					reference->location,
					"a whole-row reference",
					"Name the table's own columns.");
	name = strVal(llast(reference->fields));
	attnum = name_binding_column(parser->env->bindings, parser->relation, name);
	if (attnum == InvalidAttrNumber)
	{
		if (SystemAttributeByName(name) != NULL)
			expr_refuse(pstate,
						reference->location,
						psprintf("system column \"%s\"", name),
						"Name the table's own columns.");
		if (parser->from != NULL && strcmp(name,
										   parser->from->alias ? parser->from->alias->aliasname
															   : parser->from->relname) == 0)
			expr_refuse(pstate,
						reference->location,
						"a whole-row reference",
						"Name the table's own columns.");
		unknown_column_error(parser->relation, name, pstate, reference->location);
	}

	var = (Var *) expr_column_var(parser->relation, attnum);
	var->location = reference->location;
	return (Node *) var;
}

/* The p_pre_columnref_hook of a rule: a column inside an expression. */
static Node *
resolve_operand(ParseState *pstate, ColumnRef *reference)
{
	Node *var = resolve_column(pstate, reference);

	(void) expr_check_operand_type(pstate, reference->location, exprType(var));
	search_path_add_type(pstate, reference->location, exprType(var));
	return var;
}

/* The p_pre_columnref_hook of a function's body: a parameter that is given by name. */
static Node *
resolve_named_parameter(ParseState *pstate, ColumnRef *reference)
{
	ParseState *function = ((ExprParser *) pstate->p_ref_hook_state)->function;

	return function->p_post_columnref_hook(function, reference, NULL);
}

/* Is the raw node a string literal? */
static bool
is_string_literal(const Node *node)
{
	return IsA(node, A_Const) && !((const A_Const *) node)->isnull &&
		   IsA(&((const A_Const *) node)->val, String);
}

/* Turns a string literal into a ParamRef, in place. */
static void
defer_literal(ExprParser *parser, A_Const *literal, CoercionContext coercion)
{
	DeferredLiteral *deferred = palloc(sizeof(DeferredLiteral));
	ParamRef reference = {.type = T_ParamRef, .location = literal->location};

	StaticAssertStmt(sizeof(ParamRef) <= sizeof(A_Const), "a ParamRef must fit in an A_Const");
	*deferred = (DeferredLiteral){literal->val.sval.sval, coercion};
	parser->literals = lappend(parser->literals, deferred);
	reference.number = -list_length(parser->literals);
	memcpy(literal, &reference, sizeof(reference));
}

/* Defers the literals that a cast applies to, which unlike others it may truncate. */
static void
defer_cast_literals(ExprParser *parser, Node *operand)
{
	List *elements = NIL;
	ListCell *cell;

	check_stack_depth();
	if (is_string_literal(operand))
		defer_literal(parser, (A_Const *) operand, COERCION_EXPLICIT);
	else if (IsA(operand, CollateClause))
		elements = list_make1(((CollateClause *) operand)->arg);
	else if (IsA(operand, A_ArrayExpr))
		elements = ((A_ArrayExpr *) operand)->elements;
	else if (IsA(operand, RowExpr))
		elements = ((RowExpr *) operand)->args;
	foreach (cell, elements)
		defer_cast_literals(parser, lfirst(cell));
}

/* The p_paramref_hook: a deferred literal, or a function's parameter. */
static Node *
resolve_parameter(ParseState *pstate, ParamRef *reference)
{
	ParseState *function = ((ExprParser *) pstate->p_ref_hook_state)->function;
	Param *param;

	if (reference->number >= 0)
		return function->p_paramref_hook(function, reference);

	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramid = reference->number;
	param->paramtype = UNKNOWNOID;
	param->paramtypmod = -1;
	param->location = reference->location;
	return (Node *) param;
}

/* Returns the literal that a Param stands for, or NULL if it is a function's parameter. */
static const DeferredLiteral *
deferred_literal(const ExprParser *parser, const Param *param)
{
	return param->paramid < 0 ? list_nth(parser->literals, -param->paramid - 1) : NULL;
}

/* Makes the constant that the parser would have made of a literal. */
static Const *
make_unknown_const(const DeferredLiteral *literal, int location)
{
	Const *constant = makeConst(
		UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum(pstrdup(literal->text)), false, false);

	constant->location = location;
	return constant;
}

/* The p_coerce_param_hook: reads a deferred literal, now that its type is known. */
static Node *
coerce_literal(ParseState *pstate, Param *param, Oid type, int32 typmod, int location)
{
	ExprParser *parser = pstate->p_ref_hook_state;
	const DeferredLiteral *literal = deferred_literal(parser, param);
	DeferredLiteral label;

	if (literal == NULL)
		return NULL;
	if (parser->env != NULL && type_is_enum(getBaseType(type)))
	{
		label = *literal;
		label.text = name_binding_label(parser->env->bindings, getBaseType(type), literal->text);
		literal = &label;
	}
	return expr_literal_coerce(pstate,
							   &parser->literal_settings,
							   make_unknown_const(literal, param->location),
							   type,
							   typmod,
							   literal->coercion);
}

/* Puts back the literals that got no type, as in a call of a function that takes "any". */
static Node *
restore_literals(Node *node, void *parser)
{
	if (node != NULL && IsA(node, Param) && deferred_literal(parser, (Param *) node) != NULL)
		return (Node *) make_unknown_const(deferred_literal(parser, (Param *) node),
										   ((Param *) node)->location);
	return expression_tree_mutator(node, restore_literals, parser);
}

/* Notes the composite types within a type, so that the parser need not lock them. */
static void
note_rowtypes(ExprParser *parser, Oid type)
{
	if (type >= FirstNormalObjectId)
		parser->rowtypes = rowtypes_append(parser->rowtypes, type);
}

/* Checks the target of a cast before the parser looks into it. */
static void
prepare_type_name(ExprParser *parser, const TypeName *type)
{
	char *schema;
	char *name;
	Oid oid;

	DeconstructQualifiedName(type->names, &schema, &name);
	inval_depend_on_type_name(get_namespace_oid(schema ? schema : "public", true), name);
	oid = typenameTypeId(parser->pstate, type);
	(void) expr_check_operand_type(parser->pstate, type->location, oid);
	search_path_add_type(parser->pstate, type->location, oid);
	note_rowtypes(parser, oid);
}

/* Notes the composite types of a column.  A wrong reference gets its error later. */
static void
prepare_column(ExprParser *parser, const ColumnRef *reference)
{
	AttrNumber attnum;

	if (parser->function != NULL || !IsA(llast(reference->fields), String))
		return;
	attnum = name_binding_column(parser->env->bindings,
								 parser->relation,
								 strVal(llast(reference->fields)));
	if (attnum != InvalidAttrNumber)
		note_rowtypes(parser,
					  TupleDescAttr(RelationGetDescr(parser->relation), attnum - 1)->atttypid);
}

/* Notes the composite types of every function with this name. */
static void
note_function_rowtypes(ExprParser *parser, const char *name)
{
	CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));

	for (int i = 0; i < candidates->n_members; i++)
	{
		Form_pg_proc form = (Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple);

		note_rowtypes(parser, form->prorettype);
		for (int j = 0; j < form->pronargs; j++)
			note_rowtypes(parser, form->proargtypes.values[j]);
	}
	ReleaseSysCacheList(candidates);
}

/* Refuses the calls that the parser could not analyze without a range table. */
static void
prepare_call(ExprParser *parser, FuncCall *call)
{
	if (call->over != NULL)
		expr_refuse(parser->pstate,
					exprLocation((Node *) call),
					psprintf("window function %s", NameListToString(call->funcname)),
					"Stream the rows, and compute it in the copy.");
	if (call->agg_order != NIL || call->agg_filter != NULL)
		expr_refuse(parser->pstate,
					exprLocation((Node *) call),
					psprintf("aggregate function %s", NameListToString(call->funcname)),
					"Stream the rows, and aggregate them in the copy.");
	note_function_rowtypes(parser, strVal(llast(call->funcname)));
}

/* A raw tree walker that refuses what is unsafe even to analyze, and defers literals. */
static bool
prepare_raw(Node *node, void *arg)
{
	ExprParser *parser = arg;

	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_A_Const:
			if (is_string_literal(node))
				defer_literal(parser, (A_Const *) node, COERCION_IMPLICIT);
			return false;
		case T_ColumnRef:
			prepare_column(parser, (ColumnRef *) node);
			return false;
		case T_TypeCast:
			defer_cast_literals(parser, ((TypeCast *) node)->arg);
			break;
		case T_TypeName:
			prepare_type_name(parser, (TypeName *) node);
			return false;
		case T_SubLink:
			(void) expr_check_safety(parser->pstate, node);
			break;
		case T_FuncCall:
			prepare_call(parser, (FuncCall *) node);
			break;
		case T_ParamRef:
			if (((ParamRef *) node)->number >= 0 && parser->function == NULL)
				expr_refuse(parser->pstate,
							exprLocation(node),
							"a parameter",
							"Write out its value; in a shell, put the option in single quotes.");
			break;
		case T_A_ArrayExpr:
		case T_A_Expr:
		case T_A_Indices:
		case T_A_Indirection:
		case T_A_Star:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CoalesceExpr:
		case T_CollateClause:
		case T_List:
		case T_MinMaxExpr:
		case T_NamedArgExpr:
		case T_NullTest:
		case T_RowExpr:
		case T_SQLValueFunction:
		case T_String:
			break;
		default:
			expr_refuse(parser->pstate,
						exprLocation(node),
						"this kind of expression",
						"Use columns, constants, operators and immutable functions.");
	}
	return raw_expression_tree_walker(node, prepare_raw, parser);
}

/* Creates the ParseEnv of a new stream, in the current memory context. */
ParseEnv *
parse_env_create(const Options *options)
{
	ParseEnv *env = palloc0(sizeof(ParseEnv));

	env->options = options;
	env->bindings = name_bindings_create();
	return env;
}

/* Sets up the parser, and fixes the settings that parsing depends on. */
static void
begin_parsing(ExprParser *parser, const Options *options, const char *text)
{
	ParseState *pstate = make_parsestate(NULL);

	pstate->p_paramref_hook = resolve_parameter;
	pstate->p_coerce_param_hook = coerce_literal;
	pstate->p_ref_hook_state = parser;

	*parser = (ExprParser){
		.pstate = pstate,
		.text = text,
		.literal_settings = expr_literal_settings(options),
		.error_context = {.previous = error_context_stack, .callback = locate_error, .arg = parser},
	};
	parser->settings_level = fixed_gucs_push();
	error_context_stack = &parser->error_context;
	inval_depend_on_overloads();
}

/* Begins work on the text of an option. */
void
expr_parse_begin(ExprParser *parser, ParseEnv *env, const char *option, const char *text)
{
	begin_parsing(parser, env->options, text);
	parser->env = env;
	parser->option = option;
	parser->pstate->p_sourcetext = text;
	parser->pstate->p_pre_columnref_hook = resolve_operand;
}

/*
 * Begins work on the body of an SQL function.  The ParseState gets no source
 * text, since a position in it would be taken for one in the rule.
 */
void
expr_parse_begin_function(ExprParser *parser, const Options *options,
						  SQLFunctionParseInfoPtr function, const char *text)
{
	begin_parsing(parser, options, text);
	parser->function = make_parsestate(NULL);
	sql_fn_parser_setup(parser->function, function);
	parser->pstate->p_pre_columnref_hook = resolve_named_parameter;
}

/* Restores the session's settings.  After an error, the abort does that. */
void
expr_parse_end(ExprParser *parser)
{
	Assert(error_context_stack == &parser->error_context);
	error_context_stack = parser->error_context.previous;
	fixed_gucs_pop(parser->settings_level);
	free_parsestate(parser->pstate);
}

/* Runs the grammar on the text, and returns a list of RawStmt. */
List *
expr_parse_raw(ExprParser *parser, RawParseMode mode)
{
	/*
	 * The grammar builds 1+1+1... to any depth, and exprLocation() would follow
	 * it off the stack.  Copying checks the depth.
	 */
	return copyObject(raw_parser(parser->text, mode));
}

/* Refuses a clause if it is present. */
static void
refuse_clause(ExprParser *parser, const void *clause, const char *name, const char *hint)
{
	if (clause != NULL)
		expr_refuse(parser->pstate, exprLocation(clause), name, hint);
}

/* Refuses all but the select list, FROM and WHERE. */
void
expr_parse_refuse_clauses(ExprParser *parser, const SelectStmt *select)
{
	const char *in_copy = "Stream the rows, and apply it to the copy.";

	if (select->op != SETOP_NONE)
		expr_refuse(
			parser->pstate,
			exprLocation((Node *) select->rarg->targetList),
			"UNION, INTERSECT or EXCEPT",
			"Combine the filters with OR or AND, and separate the queries for different tables with semicolons.");
	if (select->distinctClause != NIL)
		expr_refuse(parser->pstate, exprLocation((Node *) select->targetList), "DISTINCT", in_copy);
	refuse_clause(parser, select->withClause, "WITH", "Select from the table directly.");
	refuse_clause(parser, select->valuesLists, "VALUES", "Select from a table.");
	refuse_clause(parser, select->intoClause, "INTO", "Leave it out.");
	refuse_clause(parser, select->groupClause, "GROUP BY", in_copy);
	refuse_clause(parser, select->havingClause, "HAVING", in_copy);
	refuse_clause(parser, select->windowClause, "WINDOW", in_copy);
	refuse_clause(parser, select->limitCount, "LIMIT", "Choose the rows with WHERE.");
	refuse_clause(parser, select->limitOffset, "OFFSET", "Choose the rows with WHERE.");
	refuse_clause(parser,
				  select->sortClause,
				  "ORDER BY",
				  "Leave it out; events come in commit order.");
	refuse_clause(parser, select->lockingClause, "FOR UPDATE or FOR SHARE", "Leave it out.");
}

/* Is this item of a select list "*" or "table.*"? */
bool
expr_parse_is_star(ExprParser *parser, Node *raw)
{
	if (!IsA(raw, ColumnRef) || !IsA(llast(((ColumnRef *) raw)->fields), A_Star))
		return false;
	check_qualifier(parser, (ColumnRef *) raw);
	return true;
}

/*
 * Analyzes an expression; a callback for rowtypes_call_unlocked().  It counts as
 * an item of a select list, so that an aggregate gets our error, not the parser's.
 */
static void
run_parser(void *arg)
{
	Transformation *work = arg;

	work->expr = transformExpr(work->pstate, work->expr, EXPR_KIND_SELECT_TARGET);
	if (OidIsValid(work->type))
		work->expr = coerce_to_target_type(work->pstate,
										   work->expr,
										   exprType(work->expr),
										   work->type,
										   -1,
										   COERCION_ASSIGNMENT,
										   COERCE_IMPLICIT_CAST,
										   -1);
}

/* Analyzes a copy of a raw expression, and casts it to a type if one is given. */
static Node *
transform(ExprParser *parser, Node *raw, Oid type)
{
	Transformation work = {parser->pstate, copyObject(raw), type};

	(void) prepare_raw(work.expr, parser);
	expr_check_size(work.expr);
	rowtypes_call_unlocked(parser->rowtypes, run_parser, &work);
	return work.expr;
}

/* Completes the analysis of a transformed and coerced expression. */
static Node *
finish_analysis(ExprParser *parser, Node *expr)
{
	expr = restore_literals(expr, parser);
	assign_expr_collations(parser->pstate, expr);
	return expr;
}

/* Completes the analysis, and refuses what is unsafe while we can still point at it. */
static Expr *
finish_and_check(ExprParser *parser, Node *expr)
{
	expr = finish_analysis(parser, expr);
	(void) expr_check_safety(parser->pstate, expr);
	return (Expr *) expr;
}

/* Analyzes and checks an item of a select list. */
Expr *
expr_parse_value(ExprParser *parser, Node *raw)
{
	Node *expr;

	if (IsA(raw, ColumnRef))
		return (Expr *) resolve_column(parser->pstate, (ColumnRef *) raw);
	if (IsA(raw, A_Indirection) && IsA(llast(((A_Indirection *) raw)->indirection), A_Star))
		expr_refuse(parser->pstate,
					exprLocation(raw),
					"expanding a value with \".*\"",
					"Name its fields one by one.");

	expr = transform(parser, raw, InvalidOid);
	if (exprType(expr) == UNKNOWNOID)
		expr = coerce_to_specific_type(parser->pstate, expr, TEXTOID, "SELECT");
	return finish_and_check(parser, expr);
}

/* Analyzes and checks a WHERE clause. */
Expr *
expr_parse_predicate(ExprParser *parser, Node *raw)
{
	return finish_and_check(parser,
							coerce_to_boolean(parser->pstate,
											  transform(parser, raw, InvalidOid),
											  "WHERE"));
}

/* Analyzes a function's body, unchecked.  Returns NULL if it cannot be cast to the type. */
Expr *
expr_parse_result(ExprParser *parser, Node *raw, Oid type)
{
	Node *expr = transform(parser, raw, type);

	Assert(parser->function != NULL);
	return expr != NULL ? (Expr *) finish_analysis(parser, expr) : NULL;
}

/*
 * expr_parse.c
 *		Turns the consumer's SQL text into vetted expressions, taking no lock.
 *
 * parse_analyze() would lock the table, so the parser gets no range table, and
 * a hook resolves columns instead.
 */
#include "postgres.h"

#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/fixed_gucs.h"
#include "expr/expr_parse.h"
#include "expr/expr_safety.h"
#include "expr/expr_size.h"
#include "expr/expr_vars.h"
#include "lookup/invalidation.h"
#include "lookup/type_components.h"

/* A position is in the rule's text, not in the command that passed it. */
static void
locate_error(void *arg)
{
	ExprParser *parser = arg;
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(parser->pstate->p_sourcetext);
		errcontext("option \"%s\", at character %d", parser->option, position);
	}
	else if (getinternalerrposition() == 0)
		errcontext("option \"%s\"", parser->option);
}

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
	attnum = column_binding_resolve(parser->env->bindings, parser->relation, name);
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
		column_binding_refuse_unknown(parser->relation,
									  name,
									  pg_mbstrlen_with_len(pstate->p_sourcetext,
														   reference->location) +
										  1);
	}

	var = (Var *) expr_column_var(parser->relation, attnum);
	var->location = reference->location;
	return (Node *) var;
}

/*
 * The search path skips a schema that the role has no USAGE on.  Without its
 * own operators, a type such as citext would silently compare as text.
 */
static void
require_own_operators(ParseState *pstate, int location, Oid type)
{
	Oid public = type >= FirstNormalObjectId ? get_namespace_oid("public", true) : InvalidOid;
	ListCell *cell;

	if (!OidIsValid(public) || list_member_oid(fetch_search_path(false), public))
		return;
	foreach (cell, type_components(type))
		if (get_typtype(lfirst_oid(cell)) == TYPTYPE_BASE && !type_is_array(lfirst_oid(cell)) &&
			get_object_namespace(&(ObjectAddress){TypeRelationId, lfirst_oid(cell)}) == public)
			ereport(
				ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for schema public, which has the operators of type %s",
					   format_type_be(lfirst_oid(cell))),
				errhint(
					"Grant USAGE on the schema, and read earlier changes as a role that had it."),
				parser_errposition(pstate, location));
}

/* For a column inside an expression, which the parser may look into. */
static Node *
resolve_operand(ParseState *pstate, ColumnRef *reference)
{
	Node *var = resolve_column(pstate, reference);

	expr_check_operand_type(pstate, reference->location, exprType(var));
	require_own_operators(pstate, reference->location, exprType(var));
	return var;
}

/*
 * The parser reads a string literal as soon as it knows the type, which runs
 * the CHECKs of any domain within.  For a parameter it asks a hook instead, so
 * literals pass through the parser as parameters.
 */
static void
disguise_literal(ExprParser *parser, A_Const *literal)
{
	ParamRef disguise = {.type = T_ParamRef, .location = literal->location};

	StaticAssertStmt(sizeof(ParamRef) <= sizeof(A_Const), "a ParamRef must fit in an A_Const");
	parser->literals = lappend(parser->literals, literal->val.sval.sval);
	disguise.number = list_length(parser->literals);
	memcpy(literal, &disguise, sizeof(disguise));
}

static Node *
resolve_disguised(ParseState *pstate, ParamRef *disguise)
{
	Param *param = makeNode(Param);

	param->paramkind = PARAM_EXTERN;
	param->paramid = disguise->number;
	param->paramtype = UNKNOWNOID;
	param->paramtypmod = -1;
	param->location = disguise->location;
	return (Node *) param;
}

static Const *
unmask(const ExprParser *parser, const Param *param)
{
	Const *literal =
		makeConst(UNKNOWNOID,
				  -1,
				  InvalidOid,
				  -2,
				  CStringGetDatum(pstrdup(list_nth(parser->literals, param->paramid - 1))),
				  false,
				  false);

	literal->location = param->location;
	return literal;
}

static Node *
read_literal(ParseState *pstate, Param *param, Oid type, int32 typmod, int location)
{
	Const *literal = unmask(pstate->p_ref_hook_state, param);

	expr_check_literal(pstate, param->location, type, DatumGetCString(literal->constvalue));
	return coerce_type(pstate,
					   (Node *) literal,
					   UNKNOWNOID,
					   type,
					   typmod,
					   COERCION_IMPLICIT,
					   COERCE_IMPLICIT_CAST,
					   location);
}

/* A function that takes "any" leaves its literals untyped. */
static Node *
unmask_remaining(Node *node, void *parser)
{
	if (node != NULL && IsA(node, Param))
		return (Node *) unmask(parser, (Param *) node);
	return expression_tree_mutator(node, unmask_remaining, parser);
}

/* The parser would lock a table to cast to its row type. */
static void
prepare_type_name(ExprParser *parser, const TypeName *type)
{
	char *schema;
	char *name;

	DeconstructQualifiedName(type->names, &schema, &name);
	inval_depend_on_type_name(get_namespace_oid(schema ? schema : "public", true), name);
	expr_check_operand_type(parser->pstate, type->location, typenameTypeId(parser->pstate, type));
}

/* Refuses what would be unsafe even to analyze, and disguises the literals. */
static bool
prepare_raw(Node *node, void *arg)
{
	ExprParser *parser = arg;

	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_A_Const:
			if (!((A_Const *) node)->isnull && IsA(&((A_Const *) node)->val, String))
				disguise_literal(parser, (A_Const *) node);
			return false;
		case T_TypeName:
			prepare_type_name(parser, (TypeName *) node);
			return false;
		case T_SubLink:
			expr_check_safety(parser->pstate, node);
			break;
		case T_FuncCall:
			if (((FuncCall *) node)->over != NULL)
				expr_refuse(parser->pstate,
							exprLocation(node),
							psprintf("window function %s",
									 NameListToString(((FuncCall *) node)->funcname)),
							"Stream the rows, and compute it in the copy.");
			if (((FuncCall *) node)->agg_order != NIL || ((FuncCall *) node)->agg_filter != NULL)
				expr_refuse(parser->pstate,
							exprLocation(node),
							psprintf("aggregate function %s",
									 NameListToString(((FuncCall *) node)->funcname)),
							"Stream the rows, and aggregate them in the copy.");
			break;
		case T_ParamRef:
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
		case T_ColumnRef:
		case T_List:
		case T_MinMaxExpr:
		case T_NamedArgExpr:
		case T_NullTest:
		case T_RowExpr:
		case T_SQLValueFunction:
		case T_String:
		case T_TypeCast:
			break;
		default:
			expr_refuse(parser->pstate,
						exprLocation(node),
						"this kind of expression",
						"Use columns, constants, operators and immutable functions.");
	}
	return raw_expression_tree_walker(node, prepare_raw, parser);
}

/* It lasts as long as the current memory context. */
ParseEnv *
parse_env_create(const Options *options)
{
	ParseEnv *env = palloc0(sizeof(ParseEnv));

	env->options = options;
	env->bindings = column_binding_create();
	return env;
}

void
expr_parse_begin(ExprParser *parser, ParseEnv *env, const char *option, const char *text)
{
	ParseState *pstate = make_parsestate(NULL);

	pstate->p_sourcetext = text;
	pstate->p_pre_columnref_hook = resolve_operand;
	pstate->p_paramref_hook = resolve_disguised;
	pstate->p_coerce_param_hook = read_literal;
	pstate->p_ref_hook_state = parser;

	*parser = (ExprParser){
		.env = env,
		.pstate = pstate,
		.option = option,
		.settings_level = fixed_gucs_push(),
		.error_context = {.previous = error_context_stack, .callback = locate_error, .arg = parser},
	};
	error_context_stack = &parser->error_context;
	inval_depend_on_overloads();
}

void
expr_parse_end(ExprParser *parser)
{
	error_context_stack = parser->error_context.previous;
	fixed_gucs_pop(parser->settings_level);
	free_parsestate(parser->pstate);
}

/* Returns a list of RawStmt. */
List *
expr_parse_raw(ExprParser *parser, RawParseMode mode)
{
	/*
	 * The grammar builds 1+1+1... to any depth, and exprLocation() would follow
	 * it off the stack.  Copying checks the depth.
	 */
	return copyObject(raw_parser(parser->pstate->p_sourcetext, mode));
}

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

bool
expr_parse_is_star(ExprParser *parser, Node *raw)
{
	if (!IsA(raw, ColumnRef) || !IsA(llast(((ColumnRef *) raw)->fields), A_Star))
		return false;
	check_qualifier(parser, (ColumnRef *) raw);
	return true;
}

/* As a select list item, so that it is vetting that refuses an aggregate. */
static Node *
transform(ExprParser *parser, Node *raw)
{
	raw = copyObject(raw);
	(void) prepare_raw(raw, parser);
	expr_check_size(raw);
	return transformExpr(parser->pstate, raw, EXPR_KIND_SELECT_TARGET);
}

static Expr *
finish(ExprParser *parser, Node *expr)
{
	expr = unmask_remaining(expr, parser);
	assign_expr_collations(parser->pstate, expr);
	expr_check_safety(parser->pstate, expr);
	return (Expr *) expr;
}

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

	expr = transform(parser, raw);
	if (exprType(expr) == UNKNOWNOID)
		expr = coerce_to_specific_type(parser->pstate, expr, TEXTOID, "SELECT");
	return finish(parser, expr);
}

Expr *
expr_parse_predicate(ExprParser *parser, Node *raw)
{
	return finish(parser, coerce_to_boolean(parser->pstate, transform(parser, raw), "WHERE"));
}

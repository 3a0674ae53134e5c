/*
 * quick_filter.c
 *		The part of a filter that can be evaluated without a transaction.
 *
 * An ExprState may read the catalogs or raise an error, and neither is possible
 * while a record is being read.  So columns are compared with constants here, as
 * integers or as bytes.  A QuickFilter may admit rows that its filter does not, but
 * for a row that it refuses, the filter is sure to do the same without an error.
 *
 * There is no NOT, as simplification has pushed it down.  So NULL counts as false.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "base/compat.h"
#include "prefilter/quick_filter.h"

typedef enum QuickKind
{
	QUICK_AND,
	QUICK_OR,
	QUICK_IS_NULL,
	QUICK_IS_NOT_NULL,
	QUICK_IN,
	QUICK_NOT_IN,
	QUICK_BETWEEN,
} QuickKind;

/* How a type's values are stored. */
typedef enum Storage
{
	STORED_OTHERWISE,
	STORED_AS_BOOL,
	STORED_AS_INT16,
	STORED_AS_INT32,
	STORED_AS_INT64,
	STORED_AS_UUID,
	STORED_AS_TEXT,
} Storage;

typedef struct QuickValue
{
	int64 number; /* or the length of the bytes */
	const char *bytes; /* or NULL */
} QuickValue;

struct QuickFilter
{
	QuickKind kind;
	List *args; /* QuickFilters under AND and OR; else sorted QuickValues */
	AttrNumber attnum;
	Storage storage;
	int64 low; /* the bounds of BETWEEN */
	int64 high;
};

static QuickFilter *compile_condition(Expr *expr, bool exactly);

/* The storage of a type whose values are equal only if their integers or bytes are. */
static Storage
storage_of(Oid type)
{
	switch (type)
	{
		case BOOLOID:
			return STORED_AS_BOOL;
		case INT2OID:
			return STORED_AS_INT16;
		case INT4OID:
		case DATEOID:
			return STORED_AS_INT32;
		case INT8OID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return STORED_AS_INT64;
		case UUIDOID:
			return STORED_AS_UUID;
		case TEXTOID:
			return STORED_AS_TEXT;
		default:
			return type_is_enum(type) ? STORED_AS_INT32 : STORED_OTHERWISE;
	}
}

/* Is it smallint, integer or bigint? */
static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Reads a value that is neither compressed nor out of line.  Its bytes are not copied. */
static inline QuickValue
value_of(Datum datum, Storage storage)
{
	switch (storage)
	{
		case STORED_AS_BOOL:
			return (QuickValue){DatumGetBool(datum)};
		case STORED_AS_INT16:
			return (QuickValue){DatumGetInt16(datum)};
		case STORED_AS_INT32:
			return (QuickValue){DatumGetInt32(datum)};
		case STORED_AS_INT64:
			return (QuickValue){DatumGetInt64(datum)};
		case STORED_AS_UUID:
			return (QuickValue){UUID_LEN, DatumGetPointer(datum)};
		default:
			Assert(storage == STORED_AS_TEXT);
			return (QuickValue){(int64) VARSIZE_ANY_EXHDR(DatumGetPointer(datum)),
								VARDATA_ANY(DatumGetPointer(datum))};
	}
}

/* Orders two values of a column, in a way that is of use only for searching. */
static inline int
compare_values(const QuickValue *a, const QuickValue *b)
{
	if (a->number != b->number)
		return a->number < b->number ? -1 : 1;
	return a->bytes != NULL ? memcmp(a->bytes, b->bytes, a->number) : 0;
}

/* Likewise, for list_sort(). */
static int
compare_cells(const ListCell *a, const ListCell *b)
{
	return compare_values(lfirst(a), lfirst(b));
}

/* Adds a copy of a constant to a test's values. */
static void
add_value(QuickFilter *test, Datum datum, Storage storage)
{
	QuickValue *value = palloc(sizeof(QuickValue));

	*value = value_of(storage == STORED_AS_TEXT ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(datum))
												: datum,
					  storage);
	if (value->bytes != NULL)
		value->bytes = memcpy(palloc(value->number), value->bytes, value->number);
	test->args = lappend(test->args, value);
}

/* Makes an AND or an OR. */
static QuickFilter *
make_junction(QuickKind kind, List *args)
{
	QuickFilter *filter;

	if (list_length(args) == 1)
		return linitial(args);
	if (args == NIL && kind == QUICK_AND)
		return NULL;
	filter = palloc(sizeof(QuickFilter));
	*filter = (QuickFilter){kind, args};
	return filter;
}

/* Starts a test of an operand.  Returns NULL unless that is a column, perhaps relabeled. */
static QuickFilter *
make_test(QuickKind kind, Expr *operand)
{
	Expr *column = IsA(operand, RelabelType) ? ((RelabelType *) operand)->arg : operand;
	QuickFilter *test;

	if (!IsA(column, Var) || ((Var *) column)->varattno <= 0)
		return NULL;
	test = palloc(sizeof(QuickFilter));
	*test = (QuickFilter){kind,
						  NIL,
						  ((Var *) column)->varattno,
						  storage_of(exprType((Node *) operand))};
	return test;
}

/* Compiles the test that a Boolean column has a value. */
static QuickFilter *
compile_boolean(Expr *operand, bool value)
{
	QuickFilter *test = make_test(QUICK_IN, operand);

	if (test != NULL)
		add_value(test, BoolGetDatum(value), STORED_AS_BOOL);
	return test;
}

/*
 * Starts the test of "operand operator value", where the operator is built in and
 * we know what it does.  A BETWEEN has no bounds yet.
 */
static QuickFilter *
begin_comparison(Oid operator, Oid collation, Expr *operand, Oid value_type)
{
	Oid type = exprType((Node *) operand);
	Storage storage = storage_of(type);
	const char *name = operator<FirstGenbkiObjectId ? get_opname(operator) : NULL;

	if (name == NULL || storage == STORED_OTHERWISE ||
		(type != value_type && !(is_integer(type) && is_integer(value_type))))
		return NULL;
	if (storage == STORED_AS_TEXT &&
		!(OidIsValid(collation) && get_collation_isdeterministic(collation)))
		return NULL;

	if (strcmp(name, "=") == 0)
		return make_test(QUICK_IN, operand);
	if (strcmp(name, "<>") == 0)
		return make_test(QUICK_NOT_IN, operand);
	if (storage == STORED_AS_TEXT || storage == STORED_AS_UUID || type_is_enum(type))
		return NULL;
	if (strcmp(name, "<") == 0 || strcmp(name, "<=") == 0 || strcmp(name, ">") == 0 ||
		strcmp(name, ">=") == 0)
		return make_test(QUICK_BETWEEN, operand);
	return NULL;
}

/* Compiles a comparison of a column with a constant, in either order. */
static QuickFilter *
compile_comparison(const OpExpr *comparison)
{
	bool is_commuted = IsA(linitial(comparison->args), Const);
	Oid operator= is_commuted ? get_commutator(comparison->opno) : comparison->opno;
	const Const *constant = is_commuted ? linitial(comparison->args) : llast(comparison->args);
	QuickFilter *test;
	const char *name;
	int64 bound;

	if (list_length(comparison->args) != 2 || !IsA(constant, Const) || constant->constisnull ||
		comparison->opno >= FirstGenbkiObjectId)
		return NULL;
	test = begin_comparison(operator,
							comparison->inputcollid,
							list_nth(comparison->args, is_commuted),
							constant->consttype);
	if (test == NULL)
		return NULL;
	add_value(test, constant->constvalue, storage_of(constant->consttype));
	if (test->kind != QUICK_BETWEEN)
		return test;

	name = get_opname(operator);
	bound = ((QuickValue *) linitial(test->args))->number;
	if (name[1] != '=' && bound == (name[0] == '<' ? PG_INT64_MIN : PG_INT64_MAX))
		return make_junction(QUICK_OR, NIL);
	test->low = name[0] == '>' ? bound + (name[1] != '=') : PG_INT64_MIN;
	test->high = name[0] == '<' ? bound - (name[1] != '=') : PG_INT64_MAX;
	return test;
}

/* Compiles IN or NOT IN.  To leave a NULL out of the latter only admits more. */
static QuickFilter *
compile_list(const ScalarArrayOpExpr *comparison)
{
	const Const *constant = lsecond(comparison->args);
	QuickFilter *test;
	ArrayType *array;
	ArrayIterator elements;
	Storage storage;
	Datum value;
	bool isnull;

	if (!IsA(constant, Const) || constant->constisnull)
		return NULL;
	array = DatumGetArrayTypeP(constant->constvalue);
	test = begin_comparison(comparison->opno,
							comparison->inputcollid,
							linitial(comparison->args),
							ARR_ELEMTYPE(array));

	/* Even NULL is not in an empty list. */
	if (test == NULL || test->kind != (comparison->useOr ? QUICK_IN : QUICK_NOT_IN) ||
		ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) == 0)
		return NULL;
	storage = storage_of(ARR_ELEMTYPE(array));
	elements = array_create_iterator(array, 0, NULL);
	while (array_iterate(elements, &value, &isnull))
		if (!isnull)
			add_value(test, value, storage);
	list_sort(test->args, compare_cells);
	return test;
}

/* Compiles AND, OR, or the NOT of a Boolean column. */
static QuickFilter *
compile_junction(const BoolExpr *junction, bool exactly)
{
	List *args = NIL;
	ListCell *cell;

	if (junction->boolop == NOT_EXPR)
		return compile_boolean(linitial(junction->args), false);
	foreach (cell, junction->args)
	{
		QuickFilter *arg = compile_condition(lfirst(cell), exactly);

		if (arg != NULL)
			args = lappend(args, arg);
		else if (exactly || junction->boolop == OR_EXPR)
			return NULL;
	}
	return junction->boolop == OR_EXPR ? quick_filter_any(args) : make_junction(QUICK_AND, args);
}

/* Compiles a condition.  With "exactly", it gives NULL if any part has to be left out. */
static QuickFilter *
compile_condition(Expr *expr, bool exactly)
{
	const BooleanTest *boolean = (BooleanTest *) expr;
	const NullTest *null = (NullTest *) expr;
	const Const *constant = (Const *) expr;

	check_stack_depth();
	switch (nodeTag(expr))
	{
		case T_BoolExpr:
			return compile_junction((BoolExpr *) expr, exactly);
		case T_OpExpr:
			return compile_comparison((OpExpr *) expr);
		case T_ScalarArrayOpExpr:
			return compile_list((ScalarArrayOpExpr *) expr);
		case T_NullTest:
			if (null->argisrow)
				return NULL;
			return make_test(null->nulltesttype == IS_NULL ? QUICK_IS_NULL : QUICK_IS_NOT_NULL,
							 null->arg);
		case T_BooleanTest:
			if (boolean->booltesttype != IS_TRUE && boolean->booltesttype != IS_FALSE)
				return NULL;
			return compile_boolean(boolean->arg, boolean->booltesttype == IS_TRUE);
		case T_Const:
			if (!constant->constisnull && DatumGetBool(constant->constvalue))
				return NULL;
			return make_junction(QUICK_OR, NIL);
		default:
			return compile_boolean(expr, true);
	}
}

/*
 * Compiles a filter, which may be NULL, in the current memory context.  If the filter
 * can raise an error, only the conditions that are evaluated before that can count.
 */
QuickFilter *
quick_filter_compile(const CompiledExpr *predicate)
{
	List *leading = NIL;
	ListCell *cell;

	if (predicate == NULL)
		return NULL;
	if (!predicate->may_raise)
		return compile_condition(predicate->planned, false);
	foreach (cell, make_ands_implicit(predicate->planned))
	{
		QuickFilter *condition = compile_condition(lfirst(cell), true);

		if (condition == NULL)
			break;
		leading = lappend(leading, condition);
	}
	return make_junction(QUICK_AND, leading);
}

/* Reduces an AND to its IN on a column, if it has one, which quick_filter_any() can merge. */
QuickFilter *
quick_filter_reduce(QuickFilter *filter, AttrNumber attnum)
{
	ListCell *cell;

	foreach (cell, filter->kind == QUICK_AND ? filter->args : NIL)
	{
		QuickFilter *arg = lfirst(cell);

		if (arg->kind == QUICK_IN && arg->attnum == attnum)
			return arg;
	}
	return filter;
}

/* The first of some INs that reads the same column as a test, or NULL. */
static QuickFilter *
find_same_column(List *lists, const QuickFilter *test)
{
	ListCell *cell;

	foreach (cell, lists)
	{
		QuickFilter *other = lfirst(cell);

		if (other->attnum == test->attnum && other->storage == test->storage)
			return other;
	}
	return NULL;
}

/* Makes the OR of some filters, which it uses up.  The INs on a column become one. */
QuickFilter *
quick_filter_any(List *filters)
{
	List *lists = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach (cell, filters)
	{
		QuickFilter *filter = lfirst(cell);
		QuickFilter *earlier = filter->kind == QUICK_IN ? find_same_column(lists, filter) : NULL;

		if (earlier != NULL)
			earlier->args = list_concat(earlier->args, filter->args);
		else if (filter->kind == QUICK_IN)
			lists = lappend(lists, filter);
		else
			others = lappend(others, filter);
	}
	foreach (cell, lists)
		list_sort(((QuickFilter *) lfirst(cell))->args, compare_cells);
	return make_junction(QUICK_OR, list_concat(lists, others));
}

/* The most tests that a row can take, which also bounds the depth of the evaluation. */
int
quick_filter_count_tests(const QuickFilter *filter)
{
	int count = 0;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, filter->kind == QUICK_AND || filter->kind == QUICK_OR ? filter->args : NIL)
		count += quick_filter_count_tests(lfirst(cell));
	return Max(count, 1);
}

/* Is a value in a sorted list? */
static inline bool
contains(const List *values, const QuickValue *value)
{
	int low = 0;
	int high = list_length(values);

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		int order = compare_values(value, list_nth(values, middle));

		if (order == 0)
			return true;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return false;
}

/* Might the row pass a test of one column? */
static inline bool
test_admits(const QuickFilter *test, HeapTuple row, TupleDesc desc)
{
	bool isnull;
	Datum datum = heap_getattr(row, test->attnum, desc, &isnull);
	QuickValue value;

	if (isnull || test->kind == QUICK_IS_NULL || test->kind == QUICK_IS_NOT_NULL)
		return isnull == (test->kind == QUICK_IS_NULL);
	if (test->storage == STORED_AS_TEXT && (VARATT_IS_EXTERNAL(DatumGetPointer(datum)) ||
											VARATT_IS_COMPRESSED(DatumGetPointer(datum))))
		return true;
	value = value_of(datum, test->storage);
	if (test->kind == QUICK_BETWEEN)
		return value.number >= test->low && value.number <= test->high;
	return contains(test->args, &value) == (test->kind == QUICK_IN);
}

/* Might the row pass the filter?  This neither allocates nor fails. */
bool
quick_filter_admits(const QuickFilter *filter, HeapTuple row, TupleDesc desc)
{
	bool decisive = filter->kind == QUICK_OR;
	ListCell *cell;

	if (filter->kind != QUICK_AND && filter->kind != QUICK_OR)
		return test_admits(filter, row, desc);
	foreach (cell, filter->args)
		if (quick_filter_admits(lfirst(cell), row, desc) == decisive)
			return decisive;
	return !decisive;
}

/*
 * filter_index.c
 *		Finds the few rules that can match a row, among many on one table.
 *
 * Filters that require "column = constant" or "column IN (constants)" are
 * indexed by the constants' hashes.  A rule that is found still has its whole
 * filter evaluated, so a collision costs time but changes nothing.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "plan/filter_index.h"

/* Rules can share an index if they hash the same column in the same way. */
typedef struct Probe
{
	AttrNumber attnum;
	Oid hash_function;
	Oid collation;
} Probe;

typedef struct Requirement
{
	Probe probe;
	int rule;
	Const *constant;
	bool is_array;
	Oid constant_hash_function;
} Requirement;

typedef struct Bucket
{
	uint32 hash;
	char status;
	List *rules; /* ascending */
} Bucket;

#define SH_PREFIX buckets
#define SH_ELEMENT_TYPE Bucket
#define SH_KEY_TYPE uint32
#define SH_KEY hash
#define SH_HASH_KEY(table, key) (key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct FilterIndex
{
	Probe probe;
	FmgrInfo hash_function;
	buckets_hash *buckets;
	List *unindexed; /* rules that any row can match */
	int *found; /* room for an old row's, a new row's and the unindexed */
};

static Node *
unlabeled(Node *node)
{
	return IsA(node, RelabelType) ? (Node *) ((RelabelType *) node)->arg : node;
}

/* Returns NULL unless the clause compares a column with a constant. */
static Requirement *
read_comparison(Oid opno, Oid collation, List *args, bool is_array)
{
	Requirement *requirement;
	RegProcedure hash_functions[2];
	int column;

	if (list_length(args) != 2)
		return NULL;
	column = !is_array && IsA(linitial(args), Const) ? 1 : 0;
	if (!IsA(unlabeled(list_nth(args, column)), Var) || !IsA(list_nth(args, 1 - column), Const))
		return NULL;

	/* Hashing a container can fail where comparing it does not. */
	if (!op_strict(opno) || !get_op_hash_functions(opno, &hash_functions[0], &hash_functions[1]) ||
		(get_typtype(exprType(list_nth(args, column))) != TYPTYPE_ENUM &&
		 get_typtype(exprType(list_nth(args, column))) != TYPTYPE_BASE) ||
		type_is_array(exprType(list_nth(args, column))))
		return NULL;

	requirement = palloc0(sizeof(Requirement));
	requirement->probe = (Probe){((Var *) unlabeled(list_nth(args, column)))->varattno,
								 hash_functions[column],
								 collation};
	requirement->constant = list_nth(args, 1 - column);
	requirement->constant_hash_function = hash_functions[1 - column];
	requirement->is_array = is_array;
	return requirement;
}

static List *
append_requirements(List *requirements, Expr *filter, int rule)
{
	ListCell *cell;

	foreach (cell, make_ands_implicit(filter))
	{
		OpExpr *equality = lfirst(cell);
		ScalarArrayOpExpr *in = lfirst(cell);
		Requirement *requirement = NULL;

		if (IsA(equality, OpExpr))
			requirement =
				read_comparison(equality->opno, equality->inputcollid, equality->args, false);
		else if (IsA(in, ScalarArrayOpExpr) && in->useOr)
			requirement = read_comparison(in->opno, in->inputcollid, in->args, true);
		if (requirement != NULL && !requirement->constant->constisnull)
		{
			requirement->rule = rule;
			requirements = lappend(requirements, requirement);
		}
	}
	return requirements;
}

static bool
same_probe(const Probe *a, const Probe *b)
{
	return a->attnum == b->attnum && a->hash_function == b->hash_function &&
		   a->collation == b->collation;
}

static void
index_value(FilterIndex *filter_index, const Requirement *requirement, Datum value)
{
	uint32 hash = DatumGetUInt32(OidFunctionCall1Coll(requirement->constant_hash_function,
													  requirement->probe.collation,
													  value));
	bool found;
	Bucket *bucket = buckets_insert(filter_index->buckets, hash, &found);

	if (!found)
		bucket->rules = NIL;
	if (bucket->rules == NIL || llast_int(bucket->rules) != requirement->rule)
		bucket->rules = lappend_int(bucket->rules, requirement->rule);
}

static void
index_requirement(FilterIndex *filter_index, const Requirement *requirement)
{
	ArrayIterator elements;
	Datum value = requirement->constant->constvalue;
	bool isnull;

	if (!requirement->is_array)
	{
		index_value(filter_index, requirement, value);
		return;
	}
	elements = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
	while (array_iterate(elements, &value, &isnull))
		if (!isnull)
			index_value(filter_index, requirement, value);
}

static FilterIndex *
build_on(const Probe *probe, List *requirements, int count)
{
	FilterIndex *filter_index = palloc0(sizeof(FilterIndex));
	Bitmapset *indexed = NULL;
	ListCell *cell;

	filter_index->probe = *probe;
	fmgr_info(probe->hash_function, &filter_index->hash_function);
	filter_index->buckets = buckets_create(CurrentMemoryContext, 16, NULL);
	foreach (cell, requirements)
	{
		const Requirement *requirement = lfirst(cell);

		if (same_probe(&requirement->probe, probe) && !bms_is_member(requirement->rule, indexed))
		{
			index_requirement(filter_index, requirement);
			indexed = bms_add_member(indexed, requirement->rule);
		}
	}
	for (int rule = 0; rule < count; rule++)
		if (!bms_is_member(rule, indexed))
			filter_index->unindexed = lappend_int(filter_index->unindexed, rule);
	return filter_index;
}

/* How many rules a row that has one of the indexed values leads to. */
static double
expected_visits(const FilterIndex *filter_index, int count)
{
	int unindexed = list_length(filter_index->unindexed);

	return unindexed + (double) (count - unindexed) / Max(filter_index->buckets->members, 1);
}

static bool
already_tried(List *probes, const Probe *probe)
{
	ListCell *cell;

	foreach (cell, probes)
		if (same_probe(lfirst(cell), probe))
			return true;
	return false;
}

/*
 * "filters" has for each rule a planned predicate that its rows must satisfy,
 * or NULL if it must see every row.  Returns NULL if no index would help.
 */
FilterIndex *
filter_index_build(Expr *const *filters, int count)
{
	List *requirements = NIL;
	List *tried = NIL;
	FilterIndex *best = NULL;
	ListCell *cell;

	for (int rule = 0; rule < count; rule++)
		requirements = append_requirements(requirements, filters[rule], rule);

	foreach (cell, requirements)
	{
		Probe *probe = &((Requirement *) lfirst(cell))->probe;
		FilterIndex *candidate;

		CHECK_FOR_INTERRUPTS();
		if (already_tried(tried, probe))
			continue;
		tried = lappend(tried, probe);
		candidate = build_on(probe, requirements, count);
		if (expected_visits(candidate, count) < (best ? expected_visits(best, count) : count))
			best = candidate;
	}
	if (best != NULL)
		best->found = palloc(sizeof(int) * 2 * count);
	return best;
}

AttrNumber
filter_index_column(const FilterIndex *filter_index)
{
	return filter_index->probe.attnum;
}

static List *
rules_for(const FilterIndex *filter_index, TupleTableSlot *row)
{
	bool isnull = true;
	Datum value = row ? slot_getattr(row, filter_index->probe.attnum, &isnull) : 0;
	Bucket *bucket;

	if (isnull)
		return NIL;
	bucket =
		buckets_lookup(filter_index->buckets,
					   DatumGetUInt32(
						   FunctionCall1Coll(unconstify(FmgrInfo *, &filter_index->hash_function),
											 filter_index->probe.collation,
											 value)));
	return bucket ? bucket->rules : NIL;
}

static int
compare_ints(const void *a, const void *b)
{
	return *(const int *) a - *(const int *) b;
}

/*
 * Sets *rules to the numbers of those that can match either row, in order, and
 * returns how many they are.  Both rows must hold the dispatch column.
 */
int
filter_index_find(const FilterIndex *filter_index, const Change *change, const int **rules)
{
	List *lists[] = {rules_for(filter_index, change->old_row),
					 rules_for(filter_index, change->new_row),
					 filter_index->unindexed};
	int count = 0;

	for (size_t i = 0; i < lengthof(lists); i++)
		for (int j = 0; j < list_length(lists[i]); j++)
			filter_index->found[count++] = list_nth_int(lists[i], j);

	*rules = filter_index->found;
	if (count <= 1)
		return count;
	qsort(filter_index->found, count, sizeof(int), compare_ints);
	return (int) qunique(filter_index->found, count, sizeof(int), compare_ints);
}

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
#include "utils/memutils.h"

#include "plan/filter_index.h"

/* Rules can share an index if they hash the same column in the same way. */
typedef struct Probe
{
	AttrNumber attnum;
	Oid hash_function;
	Oid collation;
} Probe;

/* A condition of a filter: the column's hash is one of these. */
typedef struct FilterKey
{
	Probe probe;
	List *hashes; /* as ints */
} FilterKey;

/* The rules that a hash leads to. */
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

/* Looks through a cast that changes no bits, such as varchar to text. */
static Node *
unlabeled(Node *node)
{
	return IsA(node, RelabelType) ? (Node *) ((RelabelType *) node)->arg : node;
}

/* Adds the hash of one value to a key. */
static void
add_hash(FilterKey *key, Oid hash_function, Datum value)
{
	key->hashes =
		lappend_int(key->hashes,
					DatumGetInt32(
						OidFunctionCall1Coll(hash_function, key->probe.collation, value)));
}

/* Adds the hash of a constant to a key, or if "is_array" those of its elements. */
static void
add_hashes(FilterKey *key, Oid hash_function, const Const *constant, bool is_array)
{
	ArrayIterator elements;
	Datum value;
	bool isnull;

	if (!is_array)
	{
		add_hash(key, hash_function, constant->constvalue);
		return;
	}
	elements = array_create_iterator(DatumGetArrayTypeP(constant->constvalue), 0, NULL);
	while (array_iterate(elements, &value, &isnull))
		if (!isnull)
			add_hash(key, hash_function, value);
}

/* Returns NULL unless the clause compares a column with a constant, by a hashable operator. */
static FilterKey *
key_of_comparison(Oid opno, Oid collation, List *args, bool is_array)
{
	RegProcedure hash_functions[2];
	FilterKey *key;
	Const *constant;
	Var *column;
	Oid type;
	int side;

	if (list_length(args) != 2)
		return NULL;
	side = !is_array && IsA(linitial(args), Const) ? 1 : 0;
	column = (Var *) unlabeled(list_nth(args, side));
	constant = list_nth(args, 1 - side);
	if (!IsA(column, Var) || !IsA(constant, Const) || constant->constisnull)
		return NULL;

	/* Hashing a container can fail where comparing it does not. */
	type = exprType(list_nth(args, side));
	if (!op_strict(opno) || !get_op_hash_functions(opno, &hash_functions[0], &hash_functions[1]) ||
		(get_typtype(type) != TYPTYPE_ENUM && get_typtype(type) != TYPTYPE_BASE) ||
		type_is_array(type))
		return NULL;

	key = palloc0(sizeof(FilterKey));
	key->probe = (Probe){column->varattno, hash_functions[side], collation};
	add_hashes(key, hash_functions[1 - side], constant, is_array);
	return key;
}

/* The conditions of a planned filter that its rule can be indexed by. */
List *
filter_index_keys(Expr *filter)
{
	List *keys = NIL;
	ListCell *cell;

	foreach (cell, make_ands_implicit(filter))
	{
		OpExpr *equality = lfirst(cell);
		ScalarArrayOpExpr *in = lfirst(cell);
		FilterKey *key = NULL;

		if (IsA(equality, OpExpr))
			key = key_of_comparison(equality->opno, equality->inputcollid, equality->args, false);
		else if (IsA(in, ScalarArrayOpExpr) && in->useOr)
			key = key_of_comparison(in->opno, in->inputcollid, in->args, true);
		if (key != NULL)
			keys = lappend(keys, key);
	}
	return keys;
}

/* The first of some FilterKeys that hashes as the probe does, or NULL. */
static const FilterKey *
find_key(List *keys, const Probe *probe)
{
	ListCell *cell;

	foreach (cell, keys)
	{
		const FilterKey *key = lfirst(cell);

		if (key->probe.attnum == probe->attnum &&
			key->probe.hash_function == probe->hash_function &&
			key->probe.collation == probe->collation)
			return key;
	}
	return NULL;
}

/* Makes each of the key's hashes lead to the rule. */
static void
index_rule(FilterIndex *index, const FilterKey *key, int rule)
{
	ListCell *cell;

	foreach (cell, key->hashes)
	{
		bool found;
		Bucket *bucket = buckets_insert(index->buckets, (uint32) lfirst_int(cell), &found);

		if (!found)
			bucket->rules = NIL;
		if (bucket->rules == NIL || llast_int(bucket->rules) != rule)
			bucket->rules = lappend_int(bucket->rules, rule);
	}
}

/* Indexes the rules by one column, in a memory context of the index's own. */
static FilterIndex *
build_on(const Probe *probe, List *const *keys, int count)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext,
												  "filterdecode filter index",
												  ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	FilterIndex *index = palloc0(sizeof(FilterIndex));

	index->probe = *probe;
	fmgr_info(probe->hash_function, &index->hash_function);
	index->buckets = buckets_create(context, count, NULL);
	index->found = palloc(sizeof(int) * 2 * count);
	for (int rule = 0; rule < count; rule++)
	{
		const FilterKey *key = find_key(keys[rule], probe);

		if (key != NULL)
			index_rule(index, key, rule);
		else
			index->unindexed = lappend_int(index->unindexed, rule);
	}
	MemoryContextSwitchTo(previous);
	return index;
}

/* How many rules a row that has one of the indexed values leads to.  No index leads to all. */
static double
expected_visits(const FilterIndex *index, int count)
{
	int unindexed = index ? list_length(index->unindexed) : count;

	return index ? unindexed + (double) (count - unindexed) / Max(index->buckets->members, 1)
				 : count;
}

/* Returns the more selective of two indexes, either of which may be NULL, and frees the other. */
static FilterIndex *
keep_better(FilterIndex *best, FilterIndex *candidate, int count)
{
	bool is_better = expected_visits(candidate, count) < expected_visits(best, count);
	FilterIndex *loser = is_better ? best : candidate;

	if (loser != NULL)
		MemoryContextDelete(GetMemoryChunkContext(loser));
	return is_better ? candidate : best;
}

/*
 * Builds the most selective index, or returns NULL if none would help.  "keys" has
 * each rule's filter_index_keys(), or NIL for a rule that must see every row.
 */
FilterIndex *
filter_index_build(List *const *keys, int count)
{
	FilterIndex *best = NULL;
	List *tried = NIL;

	for (int rule = 0; rule < count; rule++)
	{
		ListCell *cell;

		foreach (cell, keys[rule])
		{
			FilterKey *key = lfirst(cell);

			CHECK_FOR_INTERRUPTS();
			if (find_key(tried, &key->probe) != NULL)
				continue;
			tried = lappend(tried, key);
			best = keep_better(best, build_on(&key->probe, keys, count), count);
		}
	}
	return best;
}

/* The column that the index is on. */
AttrNumber
filter_index_column(const FilterIndex *index)
{
	return index->probe.attnum;
}

/* The rules that a row's value leads to.  The row may be NULL. */
static List *
rules_for(const FilterIndex *index, TupleTableSlot *row)
{
	bool isnull = true;
	Datum value = row ? slot_getattr(row, index->probe.attnum, &isnull) : 0;
	Bucket *bucket;

	if (isnull)
		return NIL;
	bucket = buckets_lookup(index->buckets,
							DatumGetUInt32(
								FunctionCall1Coll(unconstify(FmgrInfo *, &index->hash_function),
												  index->probe.collation,
												  value)));
	return bucket ? bucket->rules : NIL;
}

/* Orders rule numbers, for qsort(). */
static int
compare_ints(const void *a, const void *b)
{
	return *(const int *) a - *(const int *) b;
}

/*
 * Sets *rules to the numbers of those that can match either row, in order, and
 * returns how many they are.  Both rows must hold the indexed column.
 */
int
filter_index_find(const FilterIndex *index, const Change *change, const int **rules)
{
	List *lists[] = {rules_for(index, change->old_row),
					 rules_for(index, change->new_row),
					 index->unindexed};
	int count = 0;

	for (size_t i = 0; i < lengthof(lists); i++)
		for (int j = 0; j < list_length(lists[i]); j++)
			index->found[count++] = list_nth_int(lists[i], j);

	*rules = index->found;
	if (count <= 1)
		return count;
	qsort(index->found, count, sizeof(int), compare_ints);
	return (int) qunique(index->found, count, sizeof(int), compare_ints);
}

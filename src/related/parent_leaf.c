/*
 * parent_leaf.c
 *		Reads the rows of one of a parent table's leaves into its map.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/datum.h"
#include "utils/rel.h"

#include "base/try_catch.h"
#include "plan/rule_plan.h"
#include "related/parent_leaf.h"

/* The arguments and the result of find_parent(). */
typedef struct ParentSearch
{
	const ParentLeaf *leaf;
	TupleTableSlot *row;
	NodeId parent;
} ParentSearch;

/* Compiles the expressions of a key, which may be none. */
KeyReader
key_reader_compile(List *exprs, EvalContext *context)
{
	KeyReader reader = {list_length(exprs), palloc(list_length(exprs) * sizeof(CompiledExpr))};

	Assert(reader.count <= INDEX_MAX_KEYS);
	for (int i = 0; i < reader.count; i++)
		expr_compile(&reader.columns[i], list_nth(exprs, i), context);
	reader.inputs = expr_input_columns((Expr *) exprs);
	return reader;
}

/* Computes a row's key, in the current memory context.  Returns false if it has a NULL. */
bool
key_reader_read(const KeyReader *reader, TupleTableSlot *row, Datum key[INDEX_MAX_KEYS])
{
	for (int i = 0; i < reader->count; i++)
	{
		Cell cell = expr_evaluate(&reader->columns[i], row);

		if (cell.state == CELL_NULL)
			return false;
		key[i] = reader->columns[i].length == -1
					 ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(cell.value))
					 : cell.value;
	}
	return true;
}

/* Do two rows have the very same values in these columns? */
bool
rows_agree_in(const Bitmapset *attnums, TupleTableSlot *a, TupleTableSlot *b)
{
	for (int attnum = -1; (attnum = bms_next_member(attnums, attnum)) >= 0;)
	{
		Form_pg_attribute column = TupleDescAttr(a->tts_tupleDescriptor, attnum - 1);
		bool a_is_null;
		bool b_is_null;
		Datum a_value = slot_getattr(a, attnum, &a_is_null);
		Datum b_value = slot_getattr(b, attnum, &b_is_null);

		if (a_is_null != b_is_null ||
			(!a_is_null && !datum_image_eq(a_value, b_value, column->attbyval, column->attlen)))
			return false;
	}
	return true;
}

/* Rewrites an expression of a link, or a list of them, in terms of a leaf's stored columns. */
static void *
to_leaf(void *expr, const Link *link, Relation leaf)
{
	return expr_expand_virtual(expr_map_to_leaf(expr, link->table, leaf), leaf);
}

/* Compiles what leads on from a leaf's rows: the next link's columns, or the route. */
static void
compile_onward(ParentLeaf *leaf, const Link *link, Relation relation, KeyMap *routes,
			   EvalContext *context)
{
	List *exprs = NIL;

	if (link->next != NULL)
	{
		exprs = link_comparable(link->next, link->next->columns);
		leaf->onward_map = leaf->map->above->keys;
	}
	else if (link->route != NULL)
	{
		exprs = list_make1(link->route);
		leaf->onward_map = routes;
	}
	leaf->onward = key_reader_compile(to_leaf(exprs, link, relation), context);
}

/* Compiles a link for one of its table's leaves, in the current memory context. */
ParentLeaf *
parent_leaf_compile(const Link *link, Relation relation, ParentMap *map, KeyMap *routes,
					EvalContext *context)
{
	ParentLeaf *leaf = palloc0(sizeof(ParentLeaf));
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(relation));
	List *planned = NIL;

	leaf->map = map;
	leaf->identity = replident_read(relation);
	leaf->key =
		key_reader_compile(to_leaf(link_comparable(link, link->key), link, relation), context);
	compile_onward(leaf, link, relation, routes, context);
	leaf->inputs = bms_union(leaf->key.inputs, leaf->onward.inputs);
	if (link->filter != NULL)
	{
		leaf->filter = palloc(sizeof(CompiledExpr));
		expr_compile_predicate(leaf->filter, to_leaf(link->filter, link, relation), context);
		leaf->inputs = bms_add_members(leaf->inputs, leaf->filter->inputs);
		if (leaf->filter->may_raise)
			planned = lappend(planned, leaf->filter->planned);
	}
	if (link->route != NULL && leaf->onward.columns[0].may_raise)
		planned = lappend(planned, leaf->onward.columns[0].planned);
	if (planned != NIL)
		leaf->catch_flags = CATCH_SERVER_ERRORS | CATCH_IN_SUBXACT | CATCH_FIXED_GUCS;
	if (rule_plan_calls_extension((Node *) planned, NULL))
		leaf->catch_flags |= CATCH_UNCLASSIFIED;
	leaf->old_slot = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	leaf->new_slot = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	return leaf;
}

/* Makes a Change of a leaf's decoded tuples, either of which may be NULL. */
Change
parent_leaf_change(const ParentLeaf *leaf, Action action, HeapTuple old_tuple, HeapTuple new_tuple)
{
	return replident_make_change(leaf->identity,
								 action,
								 old_tuple,
								 leaf->old_slot,
								 new_tuple,
								 leaf->new_slot);
}

/* Finds what a row's node must refer to, for try_catch(). */
static void
find_parent(void *arg)
{
	ParentSearch *search = arg;
	const ParentLeaf *leaf = search->leaf;
	Datum key[INDEX_MAX_KEYS];

	if (leaf->filter != NULL)
	{
		Cell passes = expr_evaluate(leaf->filter, search->row);

		if (passes.state != CELL_VALUE || !DatumGetBool(passes.value))
			return;
	}
	if (leaf->onward_map != NULL && key_reader_read(&leaf->onward, search->row, key))
		search->parent = key_map_enter(leaf->onward_map, key);
	else if (leaf->map->above == NULL)
		search->parent = PARENT_NO_ROUTE;
}

/* What a row's node must refer to.  That is entered in its own map, if it is not there. */
NodeId
parent_leaf_parent(const ParentLeaf *leaf, TupleTableSlot *row)
{
	ParentSearch search = {leaf, row, PARENT_NONE};

	if (leaf->catch_flags == 0)
		find_parent(&search);
	else if (try_catch(find_parent, &search, leaf->catch_flags) != NULL)
		return PARENT_UNKNOWN;
	return search.parent;
}

/* Finds or enters a row's node.  A row whose key has a NULL has none. */
NodeId
parent_leaf_node(const ParentLeaf *leaf, TupleTableSlot *row)
{
	Datum key[INDEX_MAX_KEYS];

	return key_reader_read(&leaf->key, row, key) ? key_map_enter(leaf->map->keys, key) : NO_NODE;
}

/* Does an update or a delete have these columns of its old row? */
bool
parent_leaf_logs(const ParentLeaf *leaf, const Change *change, const Bitmapset *attnums)
{
	return bms_is_subset(attnums, leaf->identity->logged) &&
		   replident_check_change(leaf->identity, change) == NULL;
}

/* Does the WAL show that a change leaves the map as it is? */
bool
parent_leaf_ignores(const ParentLeaf *leaf, const Change *change)
{
	if (change->action != ACTION_UPDATE || !parent_leaf_logs(leaf, change, leaf->inputs))
		return false;
	return change->old_row == NULL ||
		   (!change_lacks_any(change, leaf->inputs) &&
			rows_agree_in(leaf->inputs, change->old_row, change->new_row));
}

/* Applies a change to the map.  Returns false if the WAL does not say which row it is to. */
bool
parent_leaf_apply(const ParentLeaf *leaf, const Change *change)
{
	NodeId old = NO_NODE;
	NodeId new = NO_NODE;
	Datum key[INDEX_MAX_KEYS];

	if (change_lacks_any(change, leaf->key.inputs) ||
		(change->action != ACTION_INSERT && !parent_leaf_logs(leaf, change, leaf->key.inputs)))
		return false;

	if (change->old_row != NULL && key_reader_read(&leaf->key, change->old_row, key))
		old = key_map_find(leaf->map->keys, key);
	if (change->new_row != NULL)
		new = parent_leaf_node(leaf, change->new_row);
	if (old != new)
		parent_map_delete(leaf->map, old);
	if (new != NO_NODE)
		parent_map_put(leaf->map,
					   new,
					   change_lacks_any(change, leaf->inputs)
						   ? PARENT_UNKNOWN
						   : parent_leaf_parent(leaf, change->new_row));
	return true;
}

/*
 * parent_leaf.h
 *		Reads the rows of one of a parent table's leaves into its map.
 */
#ifndef FILTERDECODE_PARENT_LEAF_H
#define FILTERDECODE_PARENT_LEAF_H

#include "expr/expr_eval.h"
#include "related/parent_map.h"
#include "replident.h"

/* Computes a key of one table's rows. */
typedef struct KeyReader
{
	int count;
	CompiledExpr *columns;
	Bitmapset *inputs;
} KeyReader;

/* A link, compiled for a leaf of its parent table. */
typedef struct ParentLeaf
{
	ParentMap *map;
	ReplicaIdentity *identity;
	KeyReader key;
	CompiledExpr *filter; /* or NULL */
	KeyReader onward; /* the next link's columns, or the route */
	KeyMap *onward_map; /* where those are looked up; NULL if there is neither */
	Bitmapset *inputs; /* of all three */
	int catch_flags; /* 0 if evaluation cannot fail */
	TupleTableSlot *old_slot;
	TupleTableSlot *new_slot;
} ParentLeaf;

extern KeyReader key_reader_compile(List *exprs, EvalContext *context);
extern bool key_reader_read(const KeyReader *reader, TupleTableSlot *row,
							Datum key[INDEX_MAX_KEYS]);
extern bool rows_agree_in(const Bitmapset *attnums, TupleTableSlot *a, TupleTableSlot *b);

extern ParentLeaf *parent_leaf_compile(const Link *link, Relation relation, ParentMap *map,
									   KeyMap *routes, EvalContext *context);
extern Change parent_leaf_change(const ParentLeaf *leaf, Action action, HeapTuple old_tuple,
								 HeapTuple new_tuple);
extern NodeId parent_leaf_node(const ParentLeaf *leaf, TupleTableSlot *row);
extern NodeId parent_leaf_parent(const ParentLeaf *leaf, TupleTableSlot *row);
extern bool parent_leaf_logs(const ParentLeaf *leaf, const Change *change,
							 const Bitmapset *attnums);
extern bool parent_leaf_ignores(const ParentLeaf *leaf, const Change *change);
extern bool parent_leaf_apply(const ParentLeaf *leaf, const Change *change);

#endif

/*
 * mask_calls.c
 *		Keeps a mask's calls bound to the extension's functions.
 *
 * Rules search "public" first, so a fake_email() that someone creates there would
 * take the place of ours, and could return the real value.  A name that means our
 * function at start is therefore given its schema, and goes on meaning that.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "masks/mask_calls.h"
#include "masks/mask_functions.h"

/* A raw tree walker that lists the FuncCalls which have one of our names, and no schema. */
static bool
collect_calls(Node *node, void *calls)
{
	if (node != NULL && IsA(node, FuncCall) && list_length(((FuncCall *) node)->funcname) == 1 &&
		is_mask_function_name(strVal(linitial(((FuncCall *) node)->funcname))))
		*(List **) calls = lappend(*(List **) calls, node);
	return raw_expression_tree_walker(node, collect_calls, calls);
}

/* Those FuncCalls of all the lines. */
static List *
unbound_calls(const MaskSet *set)
{
	List *calls = NIL;
	ListCell *cell;

	foreach (cell, set->lines)
		(void) collect_calls(((MaskLine *) lfirst(cell))->raw, &calls);
	return calls;
}

/* Gives our schema to each call of one of some names, which are Strings. */
static void
bind_names(MaskSet *set, List *names)
{
	MemoryContext previous = MemoryContextSwitchTo(GetMemoryChunkContext(set));
	ListCell *cell;

	foreach (cell, unbound_calls(set))
	{
		FuncCall *call = lfirst(cell);

		if (!list_member(names, linitial(call->funcname)))
			continue;
		set->bound_functions = list_append_unique(set->bound_functions, linitial(call->funcname));
		call->funcname = lcons(makeString(pstrdup("filterdecode")), call->funcname);
	}
	MemoryContextSwitchTo(previous);
}

/* Does schema "public" have a function of this name? */
static bool
is_in_public(const char *name)
{
	Oid schema = get_namespace_oid("public", true);
	CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	bool found = false;

	for (int i = 0; i < candidates->n_members; i++)
		found |= ((Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple))->pronamespace == schema;
	ReleaseSysCacheList(candidates);
	return found;
}

/* Binds the calls that can only mean our functions now, and warns of the others. */
void
mask_calls_bind(MaskSet *set)
{
	List *names = NIL;
	List *ours = NIL;
	ListCell *cell;

	foreach (cell, unbound_calls(set))
		names = list_append_unique(names, linitial(((FuncCall *) lfirst(cell))->funcname));
	foreach (cell, names)
	{
		const char *name = strVal(lfirst(cell));

		if (!is_in_public(name))
			ours = lappend(ours, lfirst(cell));
		else
			ereport(WARNING,
					errcode(ERRCODE_AMBIGUOUS_FUNCTION),
					errmsg("masks call %s, and schema \"public\" has a function of that name",
						   name),
					errdetail("That schema is searched before the extension's."),
					errhint("Write filterdecode.%s or public.%s.", name, name));
	}
	bind_names(set, ours);
}

/* The names that have been bound, joined as the parts of a qualified name are. */
char *
mask_calls_export(const MaskSet *set)
{
	return NameListToString(set->bound_functions);
}

/* Binds the names that mask_calls_export() gave.  No plan may have been built yet. */
void
mask_calls_import(MaskSet *set, const char *exported)
{
	bind_names(set, *exported != '\0' ? textToQualifiedNameList(cstring_to_text(exported)) : NIL);
}

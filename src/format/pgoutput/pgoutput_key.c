/*
 * pgoutput_key.c
 *		The columns by which a client is told to find a row.
 *
 * pgoutput flags whatever it sends of the named table's identity.  That can be
 * half a key, by which a client would change the wrong row.
 */
#include "postgres.h"

#include "catalog/pg_class.h"

#include "format/pgoutput/pgoutput_key.h"

/* Returns what pgoutput would flag: the output columns in the named table's identity. */
static RelationKey
declared_key(const Shape *shape)
{
	RelationKey key = {shape->declared_identity};

	for (int i = 0; i < shape->ncolumns; i++)
		if (shape->columns[i].in_declared_identity)
			key.columns = bms_add_member(key.columns, i);
	return key;
}

/* Makes the flags safe to find a row by: a superset of a unique key, the whole row, or none. */
static RelationKey
complete_key(const Shape *shape, RelationKey key)
{
	if (shape->nkey > 0)
	{
		for (int i = 0; i < shape->nkey; i++)
			key.columns = bms_add_member(key.columns, shape->key[i]);
		if (key.identity == REPLICA_IDENTITY_NOTHING)
			key.identity = REPLICA_IDENTITY_INDEX;
	}
	else if (shape->identity == IDENTITY_FULL)
		key = (RelationKey){REPLICA_IDENTITY_FULL, bms_add_range(NULL, 0, shape->ncolumns - 1)};
	else
		key.columns = NULL;
	return key;
}

/* Chooses the identity and the key flags of a shape's Relation message. */
RelationKey
pgoutput_key_choose(const Shape *shape, const Options *options)
{
	RelationKey key = declared_key(shape);
	bool pgoutput_could_serve =
		options->publications != NULL && options->query == NIL && options->views == NULL;

	if (key.identity == REPLICA_IDENTITY_FULL)
		return key;

	/*
	 * Where pgoutput could serve the same rule, send its bytes unless they could
	 * mislead the client.  They can if they flag part of a root's key while the
	 * partition has a whole key of its own, since then updates are sent.
	 */
	if (pgoutput_could_serve && (shape->nkey == 0 || key.columns == NULL))
		return key;
	return complete_key(shape, key);
}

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

static AnnouncedKey
as_declared(const Shape *shape)
{
	AnnouncedKey key = {shape->declared_identity};

	for (int i = 0; i < shape->ncolumns; i++)
		if (shape->columns[i].in_declared_identity)
			key.columns = bms_add_member(key.columns, i);
	return key;
}

/* Flags a superset of a unique key, or the whole row, or nothing. */
static AnnouncedKey
made_safe(const Shape *shape, AnnouncedKey key)
{
	if (shape->nkey > 0)
	{
		for (int i = 0; i < shape->nkey; i++)
			key.columns = bms_add_member(key.columns, shape->key[i]);
		if (key.identity == REPLICA_IDENTITY_NOTHING)
			key.identity = REPLICA_IDENTITY_INDEX;
	}
	else if (shape->identity == IDENTITY_FULL)
		key = (AnnouncedKey){REPLICA_IDENTITY_FULL, bms_add_range(NULL, 0, shape->ncolumns - 1)};
	else
		key.columns = NULL;
	return key;
}

AnnouncedKey
pgoutput_key_choose(const Shape *shape, const Options *options)
{
	AnnouncedKey key = as_declared(shape);
	bool pgoutput_could_serve =
		options->publications != NULL && options->query == NIL && options->views == NULL;

	if (key.identity == REPLICA_IDENTITY_FULL)
		return key;

	/*
	 * Keep to pgoutput's bytes where they mislead no update or delete.  Those
	 * get through with half of a root's key if the partition has another.
	 */
	if (pgoutput_could_serve && (shape->nkey == 0 || key.columns == NULL))
		return key;
	return made_safe(shape, key);
}

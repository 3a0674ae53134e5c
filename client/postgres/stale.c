/*
 * stale.c
 *		The tables of the copy that do not equal the rule's result.
 *
 * A table that turns out to be stale is stored at once, through the second
 * connection: the transaction in hand will be rolled back, the next session must
 * know to take a snapshot, and "status" shows it meanwhile.
 */
#include "postgres_fe.h"

#include "postgres/stale.h"

/* As they are stored.  The other states are not. */
static const char *const state_names[] = {"due", "expected", "withheld"};

/* The entry of exactly that name, or NULL. */
Stale *
stale_find(const PgTarget *target, QualifiedName name)
{
	foreach (Stale, stale, target->stale)
		if (name_equal(stale->name, name))
			return stale;
	return NULL;
}

/* Are the table's row events of no use, as all of it will be repaired or none of it is copied? */
bool
stale_is_whole(const PgTarget *target, QualifiedName name)
{
	foreach (const Stale, stale, target->stale)
		if (stale->state != STALE_EXPECTED && stale->state != STALE_REPAIRED &&
			stale->where == NULL && (stale->name.name == NULL || name_equal(stale->name, name)))
			return true;
	return false;
}

/* Sets the entry for all of a table, without storing it. */
Stale *
stale_note(PgTarget *target, QualifiedName name, StaleState state, const char *reason)
{
	Pool *previous = pool_switch(target->pool);
	Stale *stale = stale_find(target, name);

	if (stale == NULL)
	{
		stale = pool_alloc(sizeof(Stale));
		stale->name = name_copy(name);
		list_append(&target->stale, stale);
	}
	*stale = (Stale){stale->name, state, NULL, pool_strdup(reason)};
	target->base.needs_repair |= state == STALE_DUE || state == STALE_EXPECTED;
	pool_switch(previous);
	return stale;
}

/* Reads what earlier sessions have stored. */
void
stale_load(PgTarget *target)
{
	/* Of a table's several rows the last one counts. */
	PGresult *result = db_query(
		target->db,
		"SELECT * FROM filterdecode_copy.stale ORDER BY state = 'due', state = 'expected'");

	for (int row = 0; row < PQntuples(result); row++)
	{
		QualifiedName name = {db_field(result, row, "schema_name"),
							  db_field(result, row, "table_name")};
		StaleState state = STALE_WITHHELD;

		while (state > STALE_DUE && strcmp(state_names[state], db_field(result, row, "state")) != 0)
			state--;
		stale_note(target, name, state, db_field(result, row, "reason"));
	}
}

/* Stores an entry. */
void
stale_insert(Db *db, QualifiedName name, StaleState state, const char *reason)
{
	Assert(state < lengthof(state_names));
	db_query(db,
			 "INSERT INTO filterdecode_copy.stale VALUES ($1, $2, $3, $4)",
			 name.schema,
			 name.name,
			 state_names[state],
			 reason);
}

/* Removes what is stored about a table. */
void
stale_delete(Db *db, QualifiedName name)
{
	db_query(db,
			 "DELETE FROM filterdecode_copy.stale WHERE (schema_name, table_name) = ($1, $2)",
			 name.schema,
			 name.name);
}

/*
 * Notes and stores that a table needs a repair: all of it, or the rows for which "where"
 * is true.
 */
void
stale_mark(PgTarget *target, QualifiedName name, const char *where, const char *reason)
{
	const Stale *known = stale_find(target, name);
	StaleState state = known ? known->state : STALE_REPAIRED;
	const char *known_where = known ? known->where : NULL;
	Stale *stale;
	Pool *previous;

	if (state == STALE_DUE && known_where == NULL)
		return;
	if (state == STALE_WITHHELD || state == STALE_IGNORED)
		where = NULL;
	stale = stale_note(target, name, STALE_DUE, reason);

	/* A predicate is not stored: it is in terms of its own place in the stream. */
	if (where == NULL || state == STALE_REPAIRED)
		stale_insert(pg_target_side(target),
					 name,
					 where ? STALE_EXPECTED : STALE_DUE,
					 stale->reason);
	previous = pool_switch(target->pool);
	if (where != NULL)
		stale->where = known_where ? pool_printf("%s OR (%s)", known_where, where)
								   : pool_printf("(%s)", where);
	pool_switch(previous);
}

/* Likewise for every table, also those that the target has yet to get. */
void
stale_mark_all(PgTarget *target, const char *reason)
{
	stale_mark(target, (QualifiedName){0}, NULL, reason);
}

/* After a repair, in its transaction: leaves only the withheld tables stored. */
void
stale_store(PgTarget *target)
{
	db_query(target->db, "DELETE FROM filterdecode_copy.stale");
	foreach (const Stale, stale, target->stale)
	{
		Assert(stale->state != STALE_DUE && stale->state != STALE_EXPECTED);
		if (stale->state == STALE_WITHHELD)
			stale_insert(target->db, stale->name, stale->state, stale->reason);
	}
	target->base.needs_repair = false;
}

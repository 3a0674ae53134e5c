/*
 * sequences.c
 *		Sets the target's sequences to the source's values, which the WAL does not carry exactly.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "postgres/sequences.h"

/* The names of the target's sequences that came from the source. */
static List
copied_sequences(const PgTarget *target)
{
	return db_column(target->db,
					 "SELECT seqrelid::regclass FROM filterdecode_copy.objects JOIN pg_sequence"
					 " ON seqrelid = CASE WHEN kind = 'sequence' THEN to_regclass(name) END UNION"
					 " SELECT objid::regclass FROM pg_depend JOIN pg_sequence ON seqrelid = objid"
					 " WHERE classid = 'pg_class'::regclass AND deptype = 'i'"
					 " AND refobjid IN (TABLE filterdecode_copy.tables)");
}

/* Copies a sequence's whole state, also if it was set and not yet used. */
static void
copy_exactly(const PgTarget *target, const char *name)
{
	PGresult *state = db_exec(target->source->db, "SELECT last_value, is_called FROM %s", name);

	db_query(target->db,
			 "SELECT setval($1, $2, $3)",
			 name,
			 db_field(state, 0, "last_value"),
			 db_field(state, 0, "is_called"));
}

/* Copies the values of those that have been used and that the source's role may read, in one go. */
static void
copy_in_use(const PgTarget *target, List names)
{
	const char *values =
		db_value(target->source->db,
				 "SELECT json_object_agg(name, pg_sequence_last_value(seqrelid))"
				 " FROM unnest($1::text[]) AS name JOIN pg_sequence ON seqrelid = to_regclass(name)"
				 " WHERE has_sequence_privilege(seqrelid, 'SELECT, USAGE')",
				 array_text(names));

	db_query(target->db,
			 "SELECT setval(seqrelid, value::bigint)"
			 " FROM json_each_text($1) JOIN pg_sequence ON seqrelid = to_regclass(key)"
			 " WHERE value::bigint BETWEEN seqmin AND seqmax"
			 " AND value::bigint IS DISTINCT FROM pg_sequence_last_value(seqrelid)",
			 values);
}

/* Sets the sequences.  With "exactly", one that cannot be read is an error. */
void
sequences_copy(PgTarget *target, bool exactly)
{
	List names = copied_sequences(target);

	if (!exactly && names.count > 0)
		copy_in_use(target, names);
	foreach (const char, name, exactly ? names : (List){0})
		copy_exactly(target, name);
}

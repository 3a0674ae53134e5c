/*
 * foreign_key.c
 *		Reads the foreign keys, without locking their tables.
 */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "lookup/catalog_scan.h"
#include "lookup/foreign_key.h"
#include "lookup/rel_lookup.h"

/* Makes a ForeignKey of a row of pg_constraint. */
static ForeignKey *
describe(HeapTuple tuple)
{
	Form_pg_constraint form = (Form_pg_constraint) GETSTRUCT(tuple);
	ForeignKey *foreign_key = palloc(sizeof(ForeignKey));
	AttrNumber columns[INDEX_MAX_KEYS];
	AttrNumber key[INDEX_MAX_KEYS];
	int count;

	*foreign_key = (ForeignKey){pstrdup(NameStr(form->conname)), form->conrelid, form->confrelid};
	DeconstructFkConstraintRow(tuple, &count, columns, key, NULL, NULL, NULL, NULL, NULL);
	for (int i = 0; i < count; i++)
	{
		foreign_key->columns = lappend_int(foreign_key->columns, columns[i]);
		foreign_key->key = lappend_int(foreign_key->key, key[i]);
	}
	return foreign_key;
}

/* The validated ForeignKeys that compare by equality, less those that partitions inherit. */
List *
foreign_keys_list(void)
{
	List *found = NIL;
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan, ConstraintRelationId, InvalidOid, 0, InvalidOid, NULL);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		Form_pg_constraint form = (Form_pg_constraint) GETSTRUCT(tuple);

		CHECK_FOR_INTERRUPTS();
		if (form->contype == CONSTRAINT_FOREIGN && form->convalidated &&
			!OidIsValid(form->conparentid) && !compat_constraint_has_period(form))
			found = lappend(found, describe(tuple));
	}
	catalog_scan_end(&scan);
	return found;
}

/* Could a foreign key refer to this column alone?  It must be unique at all times. */
bool
foreign_key_can_reference(Oid relid, AttrNumber attnum)
{
	bool found = false;
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan,
					   IndexRelationId,
					   IndexIndrelidIndexId,
					   Anum_pg_index_indrelid,
					   relid,
					   NULL);
	while (!found && HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		Form_pg_index index = (Form_pg_index) GETSTRUCT(tuple);

		found = index->indisunique && index->indimmediate && index->indisvalid &&
				index->indnkeyatts == 1 && index->indkey.values[0] == attnum &&
				heap_attisnull(tuple, Anum_pg_index_indpred, NULL);
	}
	catalog_scan_end(&scan);
	return found;
}

/* OIDs of the tables whose foreign keys hold for a table: itself, then a partition's ancestors. */
List *
foreign_key_owners(const RelationName *table)
{
	return lcons_oid(table->relid, table->is_partition ? rel_ancestors(table->relid) : NIL);
}

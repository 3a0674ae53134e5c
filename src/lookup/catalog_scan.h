/*
 * catalog_scan.h
 *		Scans a system catalog for the rows that have one OID in a column.
 */
#ifndef FILTERDECODE_CATALOG_SCAN_H
#define FILTERDECODE_CATALOG_SCAN_H

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/fmgroids.h"

typedef struct CatalogScan
{
	Relation catalog;
	SysScanDesc scan;
	ScanKeyData key;
} CatalogScan;

/*
 * Begins a scan on an index that starts with "column", or without one of all rows.
 * If the snapshot is NULL, it is the catalog snapshot.
 */
static inline void
catalog_scan_begin(CatalogScan *scan, Oid catalog, Oid index, AttrNumber column, Oid value,
				   Snapshot snapshot)
{
	bool keyed = OidIsValid(index);

	if (keyed)
		ScanKeyInit(&scan->key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	scan->catalog = table_open(catalog, AccessShareLock);
	scan->scan = systable_beginscan(scan->catalog, index, keyed, snapshot, keyed, &scan->key);
}

/* The next row, or NULL. */
static inline HeapTuple
catalog_scan_next(CatalogScan *scan)
{
	return systable_getnext(scan->scan);
}

/* Ends a scan, after which its rows must not be read. */
static inline void
catalog_scan_end(CatalogScan *scan)
{
	systable_endscan(scan->scan);
	table_close(scan->catalog, AccessShareLock);
}

#endif

/*
 * resync_wal.h
 *		Carries a resync through the WAL, to one slot.
 */
#ifndef FILTERDECODE_RESYNC_WAL_H
#define FILTERDECODE_RESYNC_WAL_H

#include "access/htup.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

typedef enum ParcelKind
{
	PARCEL_TABLES = 't', /* the copies of these tables start afresh */
	PARCEL_ROWS = 'r', /* rows of one leaf */
	PARCEL_RETRACTIONS = 'x', /* rows that were sent but are gone by now */
	PARCEL_END = 'e', /* the last one, sent when writers have been stopped */
} ParcelKind;

/* A parcel stands alone, as other transactions can come between two. */
typedef struct Parcel
{
	ParcelKind kind;
	Oid leaf;
	Oid top; /* the highest table above the leaf that is being resynced */
	char *payload;
	size_t size;
	size_t offset; /* how far it has been read */
} Parcel;

typedef struct Carrier Carrier;

extern Carrier *carrier_create(const char *slot, Oid namespace);
extern void carrier_put_tables(Carrier *carrier, List *relids);
extern void carrier_put_row(Carrier *carrier, ParcelKind kind, Oid top, Relation leaf,
							HeapTuple row);
extern void carrier_flush(Carrier *carrier);
extern uint64 carrier_bytes(const Carrier *carrier);
extern void carrier_finish(Carrier *carrier);

extern bool carrier_receive(Relation relation, HeapTuple tuple, const char *slot, Parcel *parcel);
extern List *carrier_tables(const Parcel *parcel);
extern bool carrier_next_row(Parcel *parcel, HeapTuple row);

#endif

/*
 * wal_rewind.h
 *		Takes the maps back from the present to the change being decoded.
 */
#ifndef FILTERDECODE_WAL_REWIND_H
#define FILTERDECODE_WAL_REWIND_H

#include "base/compat.h"
#include "related/map_set.h"

/* The file of a parent's leaf. */
typedef struct RewindFile
{
	CompatFile name;
	const RelatedLeaf *leaf;
	bool keeps_identity_index; /* the same one was in force all the time */
} RewindFile;

typedef struct Rewind
{
	HTAB *files; /* of RewindFile */
	XLogRecPtr start; /* of the WAL to read */
	XLogRecPtr end;
	XLogRecPtr commit; /* of the transaction being decoded */
	XLogRecPtr change; /* the first of its own to undo */
	void (*progress)(void *arg);
	void *progress_arg;
} Rewind;

extern bool wal_rewind(MapSet *set, const Rewind *rewind);

#endif

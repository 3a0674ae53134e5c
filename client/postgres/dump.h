/*
 * dump.h
 *		Has pg_dump describe the source's types, functions and the like.
 */
#ifndef FILTERDECODE_DUMP_H
#define FILTERDECODE_DUMP_H

#include "source/snapshot.h"

typedef struct DumpEntry
{
	const char *type; /* as pg_dump calls it */
	const char *label; /* for a message */
	const char *sql;
} DumpEntry;

extern void dump_locate(const char *argv0);
extern void dump_require_version(const Source *source);
extern List dump_schema(const Snapshot *snapshot);

#endif

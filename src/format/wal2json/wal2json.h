/*
 * wal2json.h
 *		What the two versions of the wal2json format share.
 */
#ifndef FILTERDECODE_WAL2JSON_H
#define FILTERDECODE_WAL2JSON_H

#include "format/encode/transcode.h"
#include "format/format.h"
#include "format/wal2json/wal2json_options.h"

typedef struct Wal2json
{
	Formatter base;
	Wal2jsonOptions options;
	const struct Wal2jsonVersion *version;
	StringInfo out;
	Transcoder *transcoder; /* NULL in a UTF-8 database */
	int64 changes_sent; /* in the transaction */
	StringInfoData txn_members; /* format 2: the members that name the transaction */
} Wal2json;

/* These only append to the buffer; the caller transcodes it and ends messages. */
typedef struct Wal2jsonVersion
{
	void *(*prepare)(const Wal2json *self, Shape *shape);
	void (*begin)(Wal2json *self, const ReorderBufferTXN *txn);
	void (*commit)(Wal2json *self, const ReorderBufferTXN *txn, XLogRecPtr commit_lsn);
	void (*row)(const Wal2json *self, const Event *event);
	void (*message)(const Wal2json *self, const Message *message);
	void (*truncate)(const Wal2json *self, const Shape *shape); /* NULL if it has none */
} Wal2jsonVersion;

extern const Wal2jsonVersion wal2json_version_1;
extern const Wal2jsonVersion wal2json_version_2;

#endif

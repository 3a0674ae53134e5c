/*
 * read_ahead.h
 *		Decodes many WAL records between two of a walsender's looks at its socket.
 */
#ifndef FILTERDECODE_READ_AHEAD_H
#define FILTERDECODE_READ_AHEAD_H

#include "pipeline/walsender_write.h"

typedef struct ReadAhead ReadAhead;

extern ReadAhead *read_ahead_create(LogicalDecodingContext *ctx, const WalSndWriter *writer);
extern bool read_ahead_run(ReadAhead *ahead);

#endif

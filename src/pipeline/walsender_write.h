/*
 * walsender_write.h
 *		Hands messages to whoever is reading the slot.
 */
#ifndef FILTERDECODE_WALSENDER_WRITE_H
#define FILTERDECODE_WALSENDER_WRITE_H

#include "replication/logical.h"

typedef struct WalSndWriter WalSndWriter;

extern WalSndWriter *walsender_writer_create(LogicalDecodingContext *ctx);
extern bool walsender_has_socket(const WalSndWriter *writer);
extern bool walsender_serves_pg_recvlogical(const WalSndWriter *writer);
extern uint64 walsender_count_writes(const WalSndWriter *writer);
extern void walsender_write(void *arg, const char *data, int length, bool positioned);

#endif

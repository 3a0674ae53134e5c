/*
 * walsender_write.h
 *		Hands messages to whoever is reading the slot.
 */
#ifndef FILTERDECODE_WALSENDER_WRITE_H
#define FILTERDECODE_WALSENDER_WRITE_H

#include "replication/logical.h"

typedef struct Client Client;

extern Client *client_create(LogicalDecodingContext *ctx);
extern bool client_is_pg_recvlogical(const Client *client);
extern void client_send(void *arg, const char *data, int length, bool positioned);

#endif

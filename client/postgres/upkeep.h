/*
 * upkeep.h
 *		Notices DDL that the stream does not carry, and finds the moment to follow it.
 */
#ifndef FILTERDECODE_UPKEEP_H
#define FILTERDECODE_UPKEEP_H

#include "loop/follow.h"
#include "postgres/pg_target.h"

extern struct Upkeep *upkeep_create(void);
extern void upkeep_request(PgTarget *target);
extern void upkeep_poll(PgTarget *target, XLogRecPtr position);
extern bool upkeep_now(PgTarget *target, Follower *follower);

#endif

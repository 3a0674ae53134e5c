/*
 * state.h
 *		What the target stores about its copy, and who may work on it.
 */
#ifndef FILTERDECODE_STATE_H
#define FILTERDECODE_STATE_H

#include "postgres/pg_target.h"

extern void state_read(PgTarget *target);
extern void state_require_empty(const PgTarget *target);
extern void state_create(PgTarget *target, const char *timeline);
extern void state_set_phase(PgTarget *target, Phase phase);
extern void state_set_position(PgTarget *target, XLogRecPtr position, const char *timeline);
extern void state_drop(PgTarget *target);
extern char *state_default_slot(const PgTarget *target);

extern void state_lock_to_follow(PgTarget *target);
extern void state_lock_for_a_while(PgTarget *target);
extern void state_unlock(PgTarget *target);
extern void state_give_way(PgTarget *target);
extern bool state_has_follower(const PgTarget *target);

#endif

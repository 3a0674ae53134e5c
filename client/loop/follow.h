/*
 * follow.h
 *		The loop that carries the stream to a target, exactly once.
 */
#ifndef FILTERDECODE_FOLLOW_H
#define FILTERDECODE_FOLLOW_H

#include "loop/target.h"

typedef struct Follower Follower;

extern Follower *follow_create(const Source *source, Target *target);
extern void follow_forever(Follower *follower);
extern void follow_until(Follower *follower, XLogRecPtr position);
extern void follow_to_snapshot(Follower *follower, Snapshot *snapshot);
extern bool follow_is_quiet(Follower *follower);
extern int64 follow_transactions(const Follower *follower);
extern void follow_stop(Follower *follower);

#endif

/*
 * try_catch.h
 *		Catches the errors that one rule or one row is to blame for.
 */
#ifndef FILTERDECODE_TRY_CATCH_H
#define FILTERDECODE_TRY_CATCH_H

/*
 * The work calls server code, which may raise anything.  Without this flag
 * only our own encoders' refusals are caught, and they hold no resources.
 */
#define GUARD_SERVER_CODE 0x01

/* The caller will carry on after an error in server code, not raise another. */
#define GUARD_CARRY_ON 0x02

/* Run under fixed output settings. */
#define GUARD_PINNED 0x04

typedef void (*GuardedWork)(void *arg);

extern ErrorData *guard_run(GuardedWork work, void *arg, int flags);

#endif

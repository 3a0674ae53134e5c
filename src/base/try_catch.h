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
#define CATCH_SERVER_ERRORS 0x01

/* The caller will carry on after an error in server code, not raise another. */
#define CATCH_IN_SUBXACT 0x02

/* Run under fixed output settings. */
#define CATCH_FIXED_GUCS 0x04

typedef void (*TryFunction)(void *arg);

extern ErrorData *try_catch(TryFunction work, void *arg, int flags);

#endif

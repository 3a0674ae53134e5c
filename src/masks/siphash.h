/*
 * siphash.h
 *		SipHash-2-4 with a 128-bit result, a keyed pseudorandom function.
 */
#ifndef FILTERDECODE_SIPHASH_H
#define FILTERDECODE_SIPHASH_H

#define SIPHASH_BYTES 16

/* A key or a result; either can serve as the other. */
typedef struct SipBlock
{
	uint8 bytes[SIPHASH_BYTES];
} SipBlock;

extern SipBlock siphash(const SipBlock *key, const void *message, size_t length);

#endif

/*
 * fake_values.h
 *		What each keyed masking function makes of a text.
 */
#ifndef FILTERDECODE_FAKE_VALUES_H
#define FILTERDECODE_FAKE_VALUES_H

#include "lib/stringinfo.h"

#include "masks/siphash.h"

/* One input, with the pseudorandom bytes that it and the key determine. */
typedef struct FakeSource
{
	const char *input; /* not terminated */
	int length;
	int max_length; /* characters that the result should fit in */
	SipBlock digest; /* of the input */
	SipBlock block; /* the bytes in hand: first the digest, then hashes of a counter under it */
	int used; /* bytes of the block */
	uint64 counter;
} FakeSource;

typedef struct KeyedFunction
{
	const char *name;
	void (*generate)(FakeSource *source, StringInfo out); /* NULL for shift_date */
	int distinct_length; /* so many characters keep distinct inputs distinct; 0 if none do */
	int full_length; /* a narrower column gets another result; 0 where joins are unlikely */
} KeyedFunction;

/* Ends with an entry whose name is NULL. */
extern const KeyedFunction keyed_functions[];

extern void fake_source_init(FakeSource *source, const SipBlock *key, const char *input, int length,
							 int max_length);
extern uint64 fake_source_draw(FakeSource *source, int nbytes);
extern SipBlock fake_uuid_bytes(const FakeSource *source);
extern void fake_append_uuid(StringInfo out, const uint8 *bytes);

#endif

/*
 * siphash.c
 *		SipHash-2-4 with a 128-bit result, a keyed pseudorandom function.
 *
 * This follows Aumasson and Bernstein's specification.  The server's pg_hmac
 * sets up a context for each message, which costs more than decoding a row.
 */
#include "postgres.h"

#include "port/pg_bswap.h"

#include "masks/siphash.h"

#define COMPRESSION_ROUNDS 2
#define FINALIZATION_ROUNDS 4

#define ROTATE_LEFT(word, bits) (((word) << (bits)) | ((word) >> (64 - (bits))))

/* Converts between the machine's byte order and little-endian. */
static inline uint64
little_endian(uint64 word)
{
#ifdef WORDS_BIGENDIAN
	return pg_bswap64(word);
#else
	return word;
#endif
}

/* Reads up to eight bytes as a little-endian word. */
static inline uint64
load_word(const uint8 *bytes, size_t count)
{
	uint64 word = 0;

	memcpy(&word, bytes, count);
	return little_endian(word);
}

/* Applies SipRound to the state several times. */
static inline void
sip_rounds(uint64 *v, int count)
{
	for (int i = 0; i < count; i++)
	{
		v[0] += v[1];
		v[2] += v[3];
		v[1] = ROTATE_LEFT(v[1], 13) ^ v[0];
		v[3] = ROTATE_LEFT(v[3], 16) ^ v[2];
		v[0] = ROTATE_LEFT(v[0], 32) + v[3];
		v[2] += v[1];
		v[1] = ROTATE_LEFT(v[1], 17) ^ v[2];
		v[3] = ROTATE_LEFT(v[3], 21) ^ v[0];
		v[2] = ROTATE_LEFT(v[2], 32);
	}
}

/* Takes one word of the message into the state. */
static inline void
compress(uint64 *v, uint64 word)
{
	v[3] ^= word;
	sip_rounds(v, COMPRESSION_ROUNDS);
	v[0] ^= word;
}

/* Writes eight bytes of the result. */
static inline void
finalize(uint64 *v, uint8 *result)
{
	uint64 word;

	sip_rounds(v, FINALIZATION_ROUNDS);
	word = little_endian(v[0] ^ v[1] ^ v[2] ^ v[3]);
	memcpy(result, &word, sizeof(word));
}

/* Hashes a message under a key. */
SipBlock
siphash(const SipBlock *key, const void *message, size_t length)
{
	uint64 k0 = load_word(key->bytes, 8);
	uint64 k1 = load_word(key->bytes + 8, 8);
	uint64 v[] = {k0 ^ UINT64CONST(0x736f6d6570736575),
				  k1 ^ UINT64CONST(0x646f72616e646f6d) ^ 0xee,
				  k0 ^ UINT64CONST(0x6c7967656e657261),
				  k1 ^ UINT64CONST(0x7465646279746573)};
	const uint8 *bytes = message;
	size_t whole = length - length % 8;
	SipBlock result;

	for (size_t at = 0; at < whole; at += 8)
		compress(v, load_word(bytes + at, 8));
	compress(v, load_word(bytes + whole, length % 8) | (uint64) length << 56);

	v[2] ^= 0xee;
	finalize(v, result.bytes);
	v[1] ^= 0xdd;
	finalize(v, result.bytes + 8);
	return result;
}

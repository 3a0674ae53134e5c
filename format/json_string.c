/*
 * json_string.c
 *		Writes text as a JSON string.
 *
 * The result is that of escape_json(), which goes byte by byte.  Here a block
 * is copied first and tested afterwards, since most need no escapes.  In every
 * server encoding an ASCII byte is an ASCII character, so bytes are enough.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#if defined(__SSE2__) && !defined(FILTERDECODE_NO_SIMD)
#include <emmintrin.h>
#define USE_SSE2_BLOCKS
#elif defined(__aarch64__) && defined(__ARM_NEON) && !defined(WORDS_BIGENDIAN) &&                  \
	!defined(FILTERDECODE_NO_SIMD)
#include <arm_neon.h>
#define USE_NEON_BLOCKS
#endif

#include "format/json_string.h"

#define BLOCK ((size_t) 16)
#define LONGEST_ESCAPE 6

/* The worst case is reserved a stretch at a time, not for a whole value. */
#define STRETCH ((size_t) 4096)

static inline bool
needs_escape(unsigned char c)
{
	return c < 0x20 || c == '"' || c == '\\';
}

/* Returns a bit for each byte of the block that needs an escape. */
static inline uint32
find_escapes(const char *text)
{
#if defined(USE_SSE2_BLOCKS)
	__m128i block = _mm_loadu_si128((const __m128i *) text);
	__m128i control = _mm_cmpeq_epi8(_mm_min_epu8(block, _mm_set1_epi8(0x1F)), block);
	__m128i quote = _mm_cmpeq_epi8(block, _mm_set1_epi8('"'));
	__m128i backslash = _mm_cmpeq_epi8(block, _mm_set1_epi8('\\'));

	return _mm_movemask_epi8(_mm_or_si128(control, _mm_or_si128(quote, backslash)));
#elif defined(USE_NEON_BLOCKS)
	static const uint8 weights[] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
	uint8x16_t block = vld1q_u8((const uint8 *) text);
	uint8x16_t control = vcltq_u8(block, vdupq_n_u8(0x20));
	uint8x16_t quote = vceqq_u8(block, vdupq_n_u8('"'));
	uint8x16_t backslash = vceqq_u8(block, vdupq_n_u8('\\'));
	uint8x16_t bits = vandq_u8(vorrq_u8(control, vorrq_u8(quote, backslash)), vld1q_u8(weights));

	return vaddv_u8(vget_low_u8(bits)) | (uint32) vaddv_u8(vget_high_u8(bits)) << 8;
#else
	uint32 found = 0;

	for (size_t i = 0; i < BLOCK; i++)
		found |= (uint32) needs_escape(text[i]) << i;
	return found;
#endif
}

static inline char *
write_escape(char *cursor, unsigned char c)
{
	static const char letters[] = {['\b'] = 'b',
								   ['\t'] = 't',
								   ['\n'] = 'n',
								   ['\f'] = 'f',
								   ['\r'] = 'r',
								   ['"'] = '"',
								   ['\\'] = '\\'};

	*cursor++ = '\\';
	if (likely(letters[c] != 0))
	{
		*cursor++ = letters[c];
		return cursor;
	}
	*cursor++ = 'u';
	*cursor++ = '0';
	*cursor++ = '0';
	*cursor++ = (char) ('0' + (c >> 4));
	*cursor++ = "0123456789abcdef"[c & 0xF];
	return cursor;
}

static inline char *
write_bytes(char *cursor, const char *text, const char *end)
{
	for (; text < end; text++)
	{
		if (unlikely(needs_escape(*text)))
			cursor = write_escape(cursor, *text);
		else
			*cursor++ = *text;
	}
	return cursor;
}

/* Copies whole blocks from within this one, so two must be readable. */
static inline char *
write_block(char *cursor, const char *text)
{
	uint32 escapes = find_escapes(text);
	size_t done = 0;

	for (; escapes != 0; escapes &= escapes - 1)
	{
		size_t at = pg_rightmost_one_pos32(escapes);

		memcpy(cursor, text + done, BLOCK);
		cursor = write_escape(cursor + (at - done), text[at]);
		done = at + 1;
	}
	memcpy(cursor, text + done, BLOCK);
	return cursor + (BLOCK - done);
}

/* Up to two blocks, as a head and a tail that overlap where they must. */
static inline char *
write_short(char *cursor, const char *text, size_t length)
{
	char gathered[BLOCK];

	if (length >= BLOCK)
	{
		if (find_escapes(text) | find_escapes(text + length - BLOCK))
			return write_bytes(cursor, text, text + length);
		memcpy(cursor, text, BLOCK);
		memcpy(cursor + length - BLOCK, text + length - BLOCK, BLOCK);
		return cursor + length;
	}
	if (length < BLOCK / 2)
		return write_bytes(cursor, text, text + length);

	memcpy(gathered, text, BLOCK / 2);
	memcpy(gathered + BLOCK / 2, text + length - BLOCK / 2, BLOCK / 2);
	if (find_escapes(gathered))
		return write_bytes(cursor, text, text + length);
	memcpy(cursor, text, BLOCK / 2);
	memcpy(cursor + length - BLOCK / 2, text + length - BLOCK / 2, BLOCK / 2);
	return cursor + length;
}

static inline char *
write_stretch(char *cursor, const char *text, size_t length)
{
	for (; length >= 2 * BLOCK; text += BLOCK, length -= BLOCK)
		cursor = write_block(cursor, text);
	return write_short(cursor, text, length);
}

static inline char *
reserve_stretch(StringInfo out, size_t length)
{
	return writer_reserve(out, length * LONGEST_ESCAPE + 2 * BLOCK);
}

static pg_noinline void
write_long_string(StringInfo out, const char *text, size_t length)
{
	(void) writer_reserve(out, length);
	writer_append_char(out, '"');
	for (size_t done = 0; done < length; done += STRETCH)
	{
		CHECK_FOR_INTERRUPTS();
		writer_commit(out,
					  write_stretch(reserve_stretch(out, STRETCH),
									text + done,
									Min(STRETCH, length - done)));
	}
	writer_append_char(out, '"');
}

void
json_write_string(StringInfo out, const char *text, size_t length)
{
	char *cursor;

	if (unlikely(length > STRETCH))
	{
		write_long_string(out, text, length);
		return;
	}
	cursor = reserve_stretch(out, length);
	*cursor++ = '"';
	cursor = write_stretch(cursor, text, length);
	*cursor++ = '"';
	writer_commit(out, cursor);
}

/*
 * json_string.c
 *		Writes text as a JSON string.
 *
 * The result is that of escape_json(), which goes byte by byte.  Here a block
 * is copied first and tested afterwards, since most need no escapes.  In every
 * server encoding an ASCII byte is an ASCII character, so bytes are enough.
 */
#include "postgres.h"

#include "common/base64.h"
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

#include "format/encode/json_string.h"

#define BLOCK ((size_t) 16)
#define LONGEST_ESCAPE 6

/* The worst case is reserved a chunk at a time, not for a whole value. */
#define CHUNK ((size_t) 4096)

/* Must this byte be escaped in a JSON string? */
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

/* Writes the escape sequence for a byte that needs one. */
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

/* Copies and escapes text a byte at a time. */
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

/*
 * Copies and escapes one block.  It copies BLOCK bytes from anywhere within it,
 * so two blocks must be readable.
 */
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

/*
 * Does any of these eight bytes need an escape?  Subtracting sets the high bit
 * of a byte that is too small.
 */
static inline bool
word_needs_escape(uint64 word)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	uint64 control_or_quote = (word ^ (ones * 0x02)) - ones * 0x21; /* moves '"' to 0x20 */
	uint64 backslash = (word ^ (ones * '\\')) - ones;

	return ((control_or_quote | backslash) & ~word & (ones * 0x80)) != 0;
}

/*
 * Copies "width" bytes from each end of the text, which together cover it.
 * Returns false if any needs an escape, and the copy is then useless.
 */
static pg_attribute_always_inline bool
copy_ends_if_plain(char *cursor, const char *text, size_t length, size_t width)
{
	uint64 head = UINT64CONST(0x2020202020202020);
	uint64 tail = head;

	memcpy(cursor, text, width);
	memcpy(cursor + length - width, text + length - width, width);
	if (width == BLOCK)
		return (find_escapes(text) | find_escapes(text + length - BLOCK)) == 0;
	memcpy(&head, text, width);
	memcpy(&tail, text + length - width, width);
	return !word_needs_escape(head) && !word_needs_escape(tail);
}

/* Does the same for any text shorter than two blocks, without reading past its end. */
static pg_attribute_always_inline bool
copy_short_if_plain(char *cursor, const char *text, size_t length)
{
	if (length >= BLOCK)
		return copy_ends_if_plain(cursor, text, length, BLOCK);
	if (length >= 8)
		return copy_ends_if_plain(cursor, text, length, 8);
	if (length >= 4)
		return copy_ends_if_plain(cursor, text, length, 4);
	return length >= 2 && copy_ends_if_plain(cursor, text, length, 2);
}

/* Copies and escapes text, for which reserve_chunk() has made room. */
static inline char *
write_chunk(char *cursor, const char *text, size_t length)
{
	for (; length >= 2 * BLOCK; text += BLOCK, length -= BLOCK)
		cursor = write_block(cursor, text);
	if (copy_short_if_plain(cursor, text, length))
		return cursor + length;
	return write_bytes(cursor, text, text + length);
}

/* Makes room for text in which every byte might need the longest escape. */
static inline char *
reserve_chunk(StringInfo out, size_t length)
{
	return writer_reserve(out, length * LONGEST_ESCAPE + 2 * BLOCK);
}

/* The general case of json_write_string(). */
static pg_noinline void
write_any_string(StringInfo out, const char *text, size_t length)
{
	char *cursor = writer_reserve(out, length + 2);

	*cursor = '"';
	writer_commit(out, cursor + 1);
	for (; length > CHUNK; text += CHUNK, length -= CHUNK)
	{
		CHECK_FOR_INTERRUPTS();
		writer_commit(out, write_chunk(reserve_chunk(out, CHUNK), text, CHUNK));
	}
	cursor = write_chunk(reserve_chunk(out, length), text, length);
	*cursor = '"';
	writer_commit(out, cursor + 1);
}

/*
 * Writes text as a quoted JSON string.  Most are short and need no escape, and
 * for those this calls no function.
 */
void
json_write_string(StringInfo out, const char *text, size_t length)
{
	int start = out->len;
	char *cursor = out->data + start;

	if (length >= 2 * BLOCK || out->maxlen - start <= (int) (3 * BLOCK) ||
		!copy_short_if_plain(cursor + 1, text, length))
	{
		write_any_string(out, text, length);
		return;
	}
	cursor[0] = '"';
	cursor[length + 1] = '"';
	out->len = start + (int) length + 2;
}

/* Writes bytes as a string in base64. */
void
json_write_base64(StringInfo out, const char *bytes, size_t length)
{
	size_t room = (length + 2) / 3 * 4;
	char *cursor = json_open_quote(out, room);

	json_close_quote(out,
					 cursor +
						 pg_b64_encode((const void *) bytes, (int) length, cursor, (int) room));
}

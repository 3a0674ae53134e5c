/*
 * fake_values.c
 *		What each keyed masking function makes of a text.
 *
 * Copies hold these results and join on them, so neither a result nor the order
 * in which it draws bytes may ever change.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "masks/fake_values.h"
#include "masks/word_lists.h"

/* 64 bits in base 32. */
#define TOKEN_LENGTH 13
#define NAMED_TOKEN_LENGTH (MAX_FIRST_NAME_LENGTH + 1 + TOKEN_LENGTH)

/* RFC 2606 reserves both. */
#define MAIL_DOMAIN "@example.com"
#define SHORT_MAIL_DOMAIN "@x.test"
#define LENGTH_OF(literal) ((int) sizeof(literal) - 1)

#define PHONE_LENGTH LENGTH_OF("+12025550100")
#define CARD_LENGTH 16
#define WORDS_PER_SENTENCE 9

/* Starts on an input. */
void
fake_source_init(FakeSource *source, const SipBlock *key, const char *input, int length,
				 int max_length)
{
	SipBlock digest = siphash(key, input, length);

	*source = (FakeSource){input, length, max_length, digest, digest};
}

/* Replaces the block by the next. */
static void
refill(FakeSource *source)
{
	uint8 counter[8];

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < 8; i++)
		counter[i] = (uint8) (source->counter >> (8 * i));
	source->block = siphash(&source->digest, counter, sizeof(counter));
	source->counter++;
	source->used = 0;
}

/* The next one to eight bytes, as a big-endian number. */
uint64
fake_source_draw(FakeSource *source, int nbytes)
{
	uint64 number = 0;

	Assert(nbytes >= 1 && nbytes <= 8);
	for (int i = 0; i < nbytes; i++)
	{
		if (unlikely(source->used == SIPHASH_BYTES))
			refill(source);
		number = number << 8 | source->block.bytes[source->used++];
	}
	return number;
}

/* A number below a small count. */
static int
pick(FakeSource *source, int count)
{
	return (int) (fake_source_draw(source, 2) % count);
}

/* One of a list's words. */
static const char *
pick_word(FakeSource *source, const WordList *list)
{
	return list->words[pick(source, list->count)];
}

/* Appends a space and one of a list's words. */
static void
append_next_word(FakeSource *source, const WordList *list, StringInfo out)
{
	appendStringInfoChar(out, ' ');
	appendStringInfoString(out, pick_word(source, list));
}

/* Appends a number in so many decimal digits. */
static void
append_digits(StringInfo out, int number, int width)
{
	char digits[12];

	appendBinaryStringInfo(out, digits, (int) (pg_ultostr_zeropad(digits, number, width) - digits));
}

/* Appends 64 bits as letters and digits, after a first name if there is room for any name. */
static void
append_handle(FakeSource *source, char separator, int room, StringInfo out)
{
	uint64 bits = fake_source_draw(source, 8);
	char token[TOKEN_LENGTH];

	if (room >= NAMED_TOKEN_LENGTH)
	{
		int start = out->len;

		appendStringInfoString(out, pick_word(source, &first_names));
		out->data[start] = (char) pg_ascii_tolower(out->data[start]);
		appendStringInfoChar(out, separator);
	}

	/* The first has only four bits, so it is a letter. */
	for (int i = TOKEN_LENGTH - 1; i >= 0; i--, bits >>= 5)
		token[i] = "abcdefghijklmnopqrstuvwxyz234567"[bits & 31];
	appendBinaryStringInfo(out, token, Min(Max(room, 1), TOKEN_LENGTH));
}

/* As in nora.kd3vq7mzp2xab@example.com. */
static void
fake_email(FakeSource *source, StringInfo out)
{
	const char *domain = source->max_length >= TOKEN_LENGTH + LENGTH_OF(MAIL_DOMAIN)
							 ? MAIL_DOMAIN
							 : SHORT_MAIL_DOMAIN;

	append_handle(source, '.', source->max_length - (int) strlen(domain), out);
	appendStringInfoString(out, domain);
}

/* As in nora_kd3vq7mzp2xab. */
static void
fake_username(FakeSource *source, StringInfo out)
{
	append_handle(source, '_', source->max_length, out);
}

/* As in Nora. */
static void
fake_first_name(FakeSource *source, StringInfo out)
{
	appendStringInfoString(out, pick_word(source, &first_names));
}

/* As in Okafor. */
static void
fake_last_name(FakeSource *source, StringInfo out)
{
	appendStringInfoString(out, pick_word(source, &last_names));
}

/* As in Nora Okafor. */
static void
fake_name(FakeSource *source, StringInfo out)
{
	fake_first_name(source, out);
	append_next_word(source, &last_names, out);
}

/* As in Ottermere. */
static void
fake_city(FakeSource *source, StringInfo out)
{
	appendStringInfoString(out, pick_word(source, &place_stems));
	appendStringInfoString(out, pick_word(source, &place_endings));
}

/* As in 417 Ottermere Lane. */
static void
fake_street(FakeSource *source, StringInfo out)
{
	append_digits(out, 1 + pick(source, 999), 1);
	appendStringInfoChar(out, ' ');
	fake_city(source, out);
	append_next_word(source, &street_kinds, out);
}

/* As in Ottermere Freight Ltd. */
static void
fake_company(FakeSource *source, StringInfo out)
{
	fake_city(source, out);
	append_next_word(source, &company_trades, out);
	append_next_word(source, &company_forms, out);
}

/* As in +12025550143.  North America keeps 555-0100 to 555-0199 for fiction. */
static void
fake_phone(FakeSource *source, StringInfo out)
{
	int area = 200 + pick(source, 600);

	if (source->max_length >= PHONE_LENGTH)
		appendStringInfoString(out, "+1");

	/* 211, 311 and so on call services. */
	if (source->max_length >= PHONE_LENGTH - LENGTH_OF("+1"))
		append_digits(out, area % 100 == 11 ? area + 1 : area, 3);
	appendStringInfoString(out, "55501");
	append_digits(out, pick(source, 100), 2);
}

/* Passes the Luhn check.  A first digit of 9 is followed by a country, and none has 999. */
static void
fake_card(FakeSource *source, StringInfo out)
{
	int sum = 0;

	for (int i = 0; i < CARD_LENGTH - 1; i++)
	{
		int digit = i < 4 ? 9 : pick(source, 10);

		appendStringInfoChar(out, (char) ('0' + digit));
		sum += i % 2 == 0 ? digit * 2 % 10 + digit / 5 : digit;
	}
	appendStringInfoChar(out, (char) ('0' + (10 - sum % 10) % 10));
}

/* In 2001:db8::/32 (RFC 3849) if the input has a colon, else in 198.18.0.0/15 (RFC 2544). */
static void
fake_ip(FakeSource *source, StringInfo out)
{
	if (memchr(source->input, ':', source->length) != NULL)
	{
		appendStringInfoString(out, "2001:db8");
		for (int i = 0; i < 6; i++)
			appendStringInfo(out, ":%x", 1 + pick(source, PG_UINT16_MAX));
		return;
	}
	appendStringInfo(out, "198.%d", 18 + pick(source, 2));
	appendStringInfo(out, ".%d", pick(source, 256));
	appendStringInfo(out, ".%d", 1 + pick(source, 254));
}

/* Appends bytes in hexadecimal. */
static void
append_hex(StringInfo out, const uint8 *bytes, int count)
{
	char digits[2 * SIPHASH_BYTES];

	Assert(count <= SIPHASH_BYTES);
	appendBinaryStringInfo(out, digits, (int) hex_encode((const char *) bytes, count, digits));
}

/* The whole digest. */
static void
pseudonym(FakeSource *source, StringInfo out)
{
	append_hex(out, source->digest.bytes, SIPHASH_BYTES);
}

/* Sixteen bytes as the text of a UUID. */
void
fake_append_uuid(StringInfo out, const uint8 *bytes)
{
	static const int bounds[] = {0, 4, 6, 8, 10, 16};

	for (size_t i = 1; i < lengthof(bounds); i++)
	{
		if (i > 1)
			appendStringInfoChar(out, '-');
		append_hex(out, bytes + bounds[i - 1], bounds[i] - bounds[i - 1]);
	}
}

/* The digest, marked as a UUID of version 4. */
SipBlock
fake_uuid_bytes(const FakeSource *source)
{
	SipBlock uuid = source->digest;

	uuid.bytes[6] = (uuid.bytes[6] & 0x0f) | 0x40;
	uuid.bytes[8] = (uuid.bytes[8] & 0x3f) | 0x80;
	return uuid;
}

/* The same as text. */
static void
fake_uuid(FakeSource *source, StringInfo out)
{
	SipBlock uuid = fake_uuid_bytes(source);

	fake_append_uuid(out, uuid.bytes);
}

/* Sentences, cut to as many characters as the input has. */
static void
fake_text(FakeSource *source, StringInfo out)
{
	int end = out->len + pg_mbstrlen_with_len(source->input, source->length);

	for (int count = 0; out->len < end; count = (count + 1) % WORDS_PER_SENTENCE)
	{
		int start = out->len;

		appendStringInfoString(out, pick_word(source, &filler_words));
		if (count == 0)
			out->data[start] = (char) pg_ascii_toupper(out->data[start]);
		appendStringInfoString(out, count == WORDS_PER_SENTENCE - 1 ? ". " : " ");
	}
	out->len = end;
	if (out->data[end - 1] == ' ')
		out->data[end - 1] = '.';
}

/* Replaces each digit and letter.  Any character beyond ASCII counts as a small letter. */
static void
scramble(FakeSource *source, StringInfo out)
{
	for (int at = 0; at < source->length;
		 at += pg_encoding_mblen(GetDatabaseEncoding(), source->input + at))
	{
		char c = source->input[at];

		if (c >= '0' && c <= '9')
			c = (char) ('0' + pick(source, 10));
		else if (c >= 'A' && c <= 'Z')
			c = (char) ('A' + pick(source, 26));
		else if ((c >= 'a' && c <= 'z') || IS_HIGHBIT_SET(c))
			c = (char) ('a' + pick(source, 26));
		appendStringInfoCharMacro(out, c);
	}
}

const KeyedFunction keyed_functions[] = {
	{"fake_card", fake_card},
	{"fake_city", fake_city},
	{"fake_company", fake_company},
	{"fake_email",
	 fake_email,
	 TOKEN_LENGTH + LENGTH_OF(SHORT_MAIL_DOMAIN),
	 NAMED_TOKEN_LENGTH + LENGTH_OF(MAIL_DOMAIN)},
	{"fake_first_name", fake_first_name},
	{"fake_ip", fake_ip},
	{"fake_last_name", fake_last_name},
	{"fake_name", fake_name},
	{"fake_phone", fake_phone, 0, PHONE_LENGTH},
	{"fake_street", fake_street},
	{"fake_text", fake_text},
	{"fake_username", fake_username, TOKEN_LENGTH, NAMED_TOKEN_LENGTH},
	{"fake_uuid", fake_uuid, 22, 36},
	{"pseudonym", pseudonym, 16, 32},
	{"scramble", scramble},
	{"shift_date"},
	{NULL},
};

/*
 * binary.c
 *		Turns the text of common types into COPY's binary format.
 *
 * One process of the target limits a long run of inserts, and a quarter of its time
 * goes into parsing any form that a value might have.  The plugin writes only one.
 * An encoder takes just that, and leaves all else, such as "infinity", to the server.
 */
#include "postgres_fe.h"

#include "common/int.h"
#include "port/pg_bswap.h"

#include "postgres/binary.h"

#define DIGITS "0123456789"

/* numeric has digits of base 10,000, which are so many decimal ones. */
#define NUMERIC_GROUP 4
#define NUMERIC_NEGATIVE 0x4000
#define MAX_NUMERIC_LENGTH 1000

/* From 1 March of year 0 to 1 January 2000, which is the server's day 0. */
#define EPOCH_DAYS 730425

/* Appends so many of a number's bytes, the highest first. */
static inline void
append_number(StringInfo data, int64 number, int size)
{
	uint64 bytes = pg_hton64(number);

	if (unlikely(data->len + size >= data->maxlen))
		enlargeStringInfo(data, size);
	memcpy(data->data + data->len, (char *) &bytes + sizeof(bytes) - size, size);
	data->len += size;
}

/* Is it a decimal digit? */
static inline bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Does the text begin like the pattern, in which 9 stands for any digit? */
static inline bool
matches(const char *text, const char *pattern)
{
	for (; *pattern != '\0'; text++, pattern++)
		if (*pattern == '9' ? !is_digit(*text) : *text != *pattern)
			return false;
	return true;
}

/* The value of so many digits. */
static inline int64
read_digits(const char *text, int count)
{
	int64 number = 0;

	for (int i = 0; i < count; i++)
		number = number * 10 + (text[i] - '0');
	return number;
}

/* An Encoder for the types whose binary form is their text. */
static bool
encode_text(StringInfo data, const char *text, int length)
{
	appendBinaryStringInfoNT(data, text, length);
	return true;
}

/* An Encoder.  The text follows the number of the format's version. */
static bool
encode_jsonb(StringInfo data, const char *text, int length)
{
	append_number(data, 1, 1);
	return encode_text(data, text, length);
}

/* An Encoder. */
static bool
encode_bool(StringInfo data, const char *text, int length)
{
	append_number(data, text[0] == 't', 1);
	return length == 1 && (text[0] == 't' || text[0] == 'f');
}

/* Encodes an integer of that many bytes. */
static inline bool
encode_integer(StringInfo data, const char *text, int length, int size, int64 lowest)
{
	bool is_negative = text[0] == '-';
	int64 number = 0; /* negated, as the lowest has no opposite */

	for (int i = is_negative; i < length; i++)
		if (!is_digit(text[i]) || pg_mul_s64_overflow(number, 10, &number) ||
			pg_sub_s64_overflow(number, text[i] - '0', &number))
			return false;
	if (length == is_negative || number < lowest + !is_negative)
		return false;
	append_number(data, is_negative ? number : -number, size);
	return true;
}

/* An Encoder. */
static bool
encode_int2(StringInfo data, const char *text, int length)
{
	return encode_integer(data, text, length, 2, PG_INT16_MIN);
}

/* An Encoder. */
static bool
encode_int4(StringInfo data, const char *text, int length)
{
	return encode_integer(data, text, length, 4, PG_INT32_MIN);
}

/* An Encoder. */
static bool
encode_int8(StringInfo data, const char *text, int length)
{
	return encode_integer(data, text, length, 8, PG_INT64_MIN);
}

/* An Encoder.  The server strips the leading and trailing groups that are zero. */
static bool
encode_numeric(StringInfo data, const char *text, int length)
{
	const char *digits = text + (text[0] == '-');
	int whole = strspn(digits, DIGITS);
	int scale = digits[whole] == '.' ? strspn(digits + whole + 1, DIGITS) : 0;
	int before = (whole + NUMERIC_GROUP - 1) / NUMERIC_GROUP;
	int after = (scale + NUMERIC_GROUP - 1) / NUMERIC_GROUP;

	if (whole == 0 || length > MAX_NUMERIC_LENGTH ||
		digits + whole + (scale > 0) + scale != text + length)
		return false;
	append_number(data, before + after, 2);
	append_number(data, before - 1, 2);
	append_number(data, text[0] == '-' ? NUMERIC_NEGATIVE : 0, 2);
	append_number(data, scale, 2);

	/* Places are counted from the decimal point. */
	for (int place = -before * NUMERIC_GROUP; place < after * NUMERIC_GROUP;)
	{
		int group = 0;

		for (int i = 0; i < NUMERIC_GROUP; i++, place++)
			group =
				group * 10 +
				(place < -whole || place >= scale ? 0 : digits[whole + place + (place >= 0)] - '0');
		append_number(data, group, 2);
	}
	return true;
}

/* An Encoder. */
static bool
encode_uuid(StringInfo data, const char *text, int length)
{
	/*
	 * One more than each digit's value.  A test for letters would be a branch that is hard
	 * to predict.
	 */
	static const uint8 values[256] =
		{['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['a'] = 11, 12, 13, 14, 15, 16};

	if (length != 36)
		return false;
	for (int i = 0; i < length; i += 2)
	{
		int high;
		int low;

		if ((i == 8 || i == 13 || i == 18 || i == 23) && text[i++] != '-')
			return false;
		high = values[(uint8) text[i]];
		low = values[(uint8) text[i + 1]];
		if (high == 0 || low == 0)
			return false;
		append_number(data, (high - 1) * 16 + low - 1, 1);
	}
	return true;
}

/*
 * The server's number for a date.  Years are counted from March, so that a leap day is
 * their last.
 */
static int64
read_day(const char *text)
{
	int64 month = (read_digits(text + 5, 2) + 9) % 12;
	int64 year = read_digits(text, 4) - (month >= 10);

	return year * 365 + year / 4 - year / 100 + year / 400 + (month * 153 + 2) / 5 +
		   read_digits(text + 8, 2) - 1 - EPOCH_DAYS;
}

/* An Encoder. */
static bool
encode_date(StringInfo data, const char *text, int length)
{
	if (length != 10 || !matches(text, "9999-99-99"))
		return false;
	append_number(data, read_day(text), 4);
	return true;
}

/* An Encoder. */
static bool
encode_timestamp(StringInfo data, const char *text, int length)
{
	const int point = 19;
	int64 time;

	if (length < point || length > point + 7 || !matches(text, "9999-99-99 99:99:99") ||
		(length > point && text[point] != '.'))
		return false;
	time = read_day(text) * 24 + read_digits(text + 11, 2);
	time = (time * 60 + read_digits(text + 14, 2)) * 60 + read_digits(text + 17, 2);
	for (int i = point + 1; i <= point + 6; i++)
	{
		if (i < length && !is_digit(text[i]))
			return false;
		time = time * 10 + (i < length ? text[i] - '0' : 0);
	}
	append_number(data, time, 8);
	return true;
}

/* An Encoder. */
static bool
encode_timestamptz(StringInfo data, const char *text, int length)
{
	return length > 3 && matches(text + length - 3, "+00") &&
		   encode_timestamp(data, text, length - 3);
}

/* The Encoder for a type, by its name in SQL, or NULL. */
Encoder
binary_find_encoder(const char *type)
{
	static const struct
	{
		const char *type;
		Encoder encoder;
	} encoders[] = {
		{"bigint", encode_int8},
		{"boolean", encode_bool},
		{"bpchar", encode_text},
		{"character varying", encode_text},
		{"date", encode_date},
		{"integer", encode_int4},
		{"json", encode_text},
		{"jsonb", encode_jsonb},
		{"numeric", encode_numeric},
		{"smallint", encode_int2},
		{"text", encode_text},
		{"timestamp with time zone", encode_timestamptz},
		{"timestamp without time zone", encode_timestamp},
		{"uuid", encode_uuid},
	};

	for (size_t i = 0; i < lengthof(encoders); i++)
		if (strcmp(type, encoders[i].type) == 0)
			return encoders[i].encoder;
	return NULL;
}

/* Appends the header: a signature, no flags, and no extension. */
void
binary_begin(StringInfo data)
{
	static const char signature[] = "PGCOPY\n\377\r\n";

	appendBinaryStringInfoNT(data, signature, sizeof(signature));
	append_number(data, 0, 8);
}

/* Begins a row of so many values. */
void
binary_begin_row(StringInfo data, int columns)
{
	append_number(data, columns, 2);
}

/* Appends a value or a NULL.  Returns false if the encoder does, which spoils the data. */
bool
binary_append_value(StringInfo data, Encoder encoder, const char *text, int length)
{
	int start;
	uint32 size;

	append_number(data, -1, sizeof(size));
	if (text == NULL)
		return true;
	start = data->len;
	if (!encoder(data, text, length))
		return false;
	size = pg_hton32(data->len - start);
	memcpy(data->data + start - sizeof(size), &size, sizeof(size));
	return true;
}

/* Appends the trailer. */
void
binary_end(StringInfo data)
{
	append_number(data, -1, 2);
}

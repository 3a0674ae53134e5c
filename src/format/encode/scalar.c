/*
 * scalar.c
 *		Prints common types without the server's allocation and printf.
 *
 * The text is what the type's output function gives under DateStyle ISO.
 */
#include "postgres.h"

#include "utils/datetime.h"

#include "format/encode/scalar.h"

/* Numeric's layout is private to the server, but fixed by pg_upgrade. */
#define NUMERIC_KIND_MASK 0xC000
#define NUMERIC_LONG_NEGATIVE 0x4000
#define NUMERIC_LONG_SCALE_MASK 0x3FFF
#define NUMERIC_SHORT 0x8000
#define NUMERIC_SHORT_NEGATIVE 0x2000
#define NUMERIC_SHORT_SCALE(header) (((header) >> 7) & 0x3F)
#define NUMERIC_SHORT_WEIGHT(header) (((header) &0x3F) - ((header) &0x40))
#define NUMERIC_SPECIAL 0xC000
#define NUMERIC_INFINITE 0x1000
#define NUMERIC_MINUS_INFINITY 0x2000
#define NUMERIC_GROUP 4 /* decimal digits in a stored one */

/* In days from 2000-01-01. */
#define FIRST_DAY_OF_YEAR_1 (-730119)
#define FIRST_DAY_OF_YEAR_10000 2921940

/* clang-format off */
#define TEN_PAIRS(tens) \
	tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
#define SIXTEEN_PAIRS(high) \
	TEN_PAIRS(high) high "a" high "b" high "c" high "d" high "e" high "f"

static const char decimal_pairs[] =
	TEN_PAIRS("0") TEN_PAIRS("1") TEN_PAIRS("2") TEN_PAIRS("3") TEN_PAIRS("4")
	TEN_PAIRS("5") TEN_PAIRS("6") TEN_PAIRS("7") TEN_PAIRS("8") TEN_PAIRS("9");

static const char hex_pairs[] =
	SIXTEEN_PAIRS("0") SIXTEEN_PAIRS("1") SIXTEEN_PAIRS("2") SIXTEEN_PAIRS("3")
	SIXTEEN_PAIRS("4") SIXTEEN_PAIRS("5") SIXTEEN_PAIRS("6") SIXTEEN_PAIRS("7")
	SIXTEEN_PAIRS("8") SIXTEEN_PAIRS("9") SIXTEEN_PAIRS("a") SIXTEEN_PAIRS("b")
	SIXTEEN_PAIRS("c") SIXTEEN_PAIRS("d") SIXTEEN_PAIRS("e") SIXTEEN_PAIRS("f");
/* clang-format on */

/* Writes a number below 100 as two digits. */
static inline char *
two_digits(char *cursor, size_t value)
{
	memcpy(cursor, &decimal_pairs[2 * value], 2);
	return cursor + 2;
}

/* Writes a number below 10000 as four digits. */
static inline char *
four_digits(char *cursor, uint32 value)
{
	return two_digits(two_digits(cursor, value / 100), value % 100);
}

/* Writes two bytes in hexadecimal. */
static inline char *
four_hex_digits(char *cursor, const unsigned char *bytes)
{
	size_t first = bytes[0];
	size_t second = bytes[1];

	memcpy(cursor, &hex_pairs[2 * first], 2);
	memcpy(cursor + 2, &hex_pairs[2 * second], 2);
	return cursor + 4;
}

/* Prints a uuid. */
char *
scalar_uuid(char *cursor, const pg_uuid_t *uuid)
{
	const unsigned char *bytes = uuid->data;

	memset(cursor + 8, '-', 16);
	cursor = four_hex_digits(four_hex_digits(cursor, bytes), bytes + 2);
	cursor = four_hex_digits(cursor + 1, bytes + 4);
	cursor = four_hex_digits(cursor + 1, bytes + 6);
	cursor = four_hex_digits(cursor + 1, bytes + 8);
	cursor = four_hex_digits(cursor + 1, bytes + 10);
	return four_hex_digits(four_hex_digits(cursor, bytes + 12), bytes + 14);
}

/* Writes a number as printf's %X would. */
static char *
upper_hex(char *cursor, uint32 value)
{
	int shift = 28;

	while (shift > 0 && (value >> shift) == 0)
		shift -= 4;
	for (; shift >= 0; shift -= 4)
		*cursor++ = "0123456789ABCDEF"[(value >> shift) & 0xF];
	return cursor;
}

/* Prints an LSN. */
char *
scalar_lsn(char *cursor, uint64 lsn)
{
	cursor = upper_hex(cursor, (uint32) (lsn >> 32));
	*cursor++ = '/';
	return upper_hex(cursor, (uint32) lsn);
}

/* Prints a time of day, without trailing zeros in its fraction. */
char *
scalar_time(char *cursor, TimeADT time)
{
	uint32 seconds = (uint32) ((uint64) time / USECS_PER_SEC);
	uint32 micros = (uint32) ((uint64) time % USECS_PER_SEC);

	cursor = two_digits(cursor, seconds / SECS_PER_HOUR);
	*cursor++ = ':';
	cursor = two_digits(cursor, seconds / SECS_PER_MINUTE % MINS_PER_HOUR);
	*cursor++ = ':';
	cursor = two_digits(cursor, seconds % SECS_PER_MINUTE);
	if (micros == 0)
		return cursor;

	*cursor++ = '.';
	cursor = four_digits(two_digits(cursor, micros / 10000), micros % 10000);
	for (; micros % 10 == 0; micros /= 10)
		cursor--;
	return cursor;
}

/* Prints a date, or returns NULL if it is outside the years 1 to 9999. */
char *
scalar_date(char *cursor, DateADT date)
{
	int year;
	int month;
	int day;

	if (date < FIRST_DAY_OF_YEAR_1 || date >= FIRST_DAY_OF_YEAR_10000)
		return NULL;
	j2date(date + POSTGRES_EPOCH_JDATE, &year, &month, &day);
	cursor = four_digits(cursor, year);
	*cursor++ = '-';
	cursor = two_digits(cursor, month);
	*cursor++ = '-';
	return two_digits(cursor, day);
}

/* Prints a timestamp with "separator" before the time, or returns NULL as scalar_date() does. */
char *
scalar_timestamp(char *cursor, Timestamp timestamp, char separator)
{
	int64 date = timestamp / USECS_PER_DAY;
	int64 time = timestamp % USECS_PER_DAY;

	if (time < 0)
	{
		time += USECS_PER_DAY;
		date--;
	}
	cursor = scalar_date(cursor, (DateADT) date);
	if (cursor == NULL)
		return NULL;
	*cursor++ = separator;
	return scalar_time(cursor, time);
}

/* Reads an int16 that may be unaligned. */
static inline int16
load_int16(const char *data)
{
	int16 value;

	memcpy(&value, data, sizeof(value));
	return value;
}

/*
 * Decodes a numeric's header; "data" follows the varlena header.  Returns the
 * room that scalar_numeric() needs.
 */
size_t
scalar_numeric_parts(const char *data, size_t length, NumericParts *parts)
{
	uint16 header = (uint16) load_int16(data);

	*parts = (NumericParts){.digits = data + sizeof(uint16)};
	switch (header & NUMERIC_KIND_MASK)
	{
		case NUMERIC_SPECIAL:
			parts->special = !(header & NUMERIC_INFINITE)		 ? "NaN"
							 : (header & NUMERIC_MINUS_INFINITY) ? "-Infinity"
																 : "Infinity";
			return SCALAR_ROOM;
		case NUMERIC_SHORT:
			parts->negative = header & NUMERIC_SHORT_NEGATIVE;
			parts->scale = NUMERIC_SHORT_SCALE(header);
			parts->weight = NUMERIC_SHORT_WEIGHT(header);
			break;
		default:
			parts->negative = header & NUMERIC_LONG_NEGATIVE;
			parts->scale = header & NUMERIC_LONG_SCALE_MASK;
			parts->weight = load_int16(parts->digits);
			parts->digits += sizeof(int16);
	}
	parts->ndigits = (int) ((data + length - parts->digits) / sizeof(int16));
	return (size_t) Max(parts->weight, 0) * NUMERIC_GROUP + parts->scale + SCALAR_ROOM;
}

/* Returns one base-10000 digit of a numeric.  Zeros at either end are not stored. */
static inline uint32
numeric_group(const NumericParts *parts, int index)
{
	return index >= 0 && index < parts->ndigits ? load_int16(parts->digits + index * sizeof(int16))
												: 0;
}

/* Prints a numeric as numeric_out() does. */
char *
scalar_numeric(char *cursor, const NumericParts *parts)
{
	char *end;

	if (unlikely(parts->special != NULL))
		return cursor + strlcpy(cursor, parts->special, SCALAR_ROOM);

	if (parts->negative)
		*cursor++ = '-';
	cursor = scalar_int(cursor, parts->weight < 0 ? 0 : numeric_group(parts, 0));
	for (int i = 1; i <= parts->weight; i++)
		cursor = four_digits(cursor, numeric_group(parts, i));
	if (parts->scale == 0)
		return cursor;

	*cursor++ = '.';
	end = cursor + parts->scale;
	for (int i = parts->weight + 1; cursor < end; i++)
		cursor = four_digits(cursor, numeric_group(parts, i));
	return end;
}

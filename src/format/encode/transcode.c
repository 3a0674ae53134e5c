/*
 * transcode.c
 *		Makes JSON text in the database's encoding valid UTF-8.
 *
 * Non-ASCII characters become \u escapes.  The result is then also valid in the
 * database's own encoding, which the SQL slot functions insist on.  They occur
 * only inside strings, so one pass over a finished event is enough.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "format/encode/transcode.h"

#define REPLACEMENT_CHARACTER 0xFFFD

struct Transcoder
{
	int encoding; /* SQL_ASCII is taken to be UTF-8 */
	FmgrInfo conversion; /* not set up if there is none */
};

/*
 * Looks up the conversion to UTF-8, or returns NULL in a UTF-8 database.  Only
 * this function needs a transaction.
 */
Transcoder *
transcode_create(void)
{
	Transcoder *transcoder;
	int encoding = GetDatabaseEncoding();
	Oid conversion;

	if (encoding == PG_UTF8)
		return NULL;
	transcoder = palloc0(sizeof(Transcoder));
	transcoder->encoding = encoding == PG_SQL_ASCII ? PG_UTF8 : encoding;
	conversion = FindDefaultConversion(PG_CATALOG_NAMESPACE, encoding, PG_UTF8);
	if (OidIsValid(conversion))
		fmgr_info(conversion, &transcoder->conversion);
	return transcoder;
}

/* Writes one UTF-16 code unit as a \u escape. */
static void
write_code_unit(StringInfo out, pg_wchar unit)
{
	char *cursor = writer_reserve(out, 6);

	*cursor++ = '\\';
	*cursor++ = 'u';
	for (int shift = 12; shift >= 0; shift -= 4)
		*cursor++ = "0123456789abcdef"[(unit >> shift) & 0xF];
	writer_commit(out, cursor);
}

/* Writes zero-terminated UTF-8 as \u escapes, with surrogate pairs where needed. */
static void
write_code_points(StringInfo out, const unsigned char *utf8)
{
	for (; *utf8 != '\0'; utf8 += pg_utf_mblen(utf8))
	{
		pg_wchar code = utf8_to_unicode(utf8);

		if (code > 0xFFFF)
		{
			write_code_unit(out, 0xD800 + ((code - 0x10000) >> 10));
			code = 0xDC00 + (code & 0x3FF);
		}
		write_code_unit(out, code);
	}
}

/* Writes one character of the database's encoding.  Returns false if Unicode has none for it. */
static bool
write_character(Transcoder *transcoder, StringInfo out, const char *text, int length)
{
	unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1] = {0};

	Assert(length > 0 && length <= MAX_MULTIBYTE_CHAR_LEN);
	if (transcoder->encoding == PG_UTF8)
		memcpy(utf8, text, length);
	else if (!OidIsValid(transcoder->conversion.fn_oid) ||
			 DatumGetInt32(FunctionCall6(&transcoder->conversion,
										 Int32GetDatum(transcoder->encoding),
										 Int32GetDatum(PG_UTF8),
										 CStringGetDatum(text),
										 CStringGetDatum((char *) utf8),
										 Int32GetDatum(length),
										 BoolGetDatum(true))) != length)
		return false;
	write_code_points(out, utf8);
	return true;
}

/* Deals with an untranslatable character: raises an error, or writes U+FFFD. */
static void
write_replacement(StringInfo out, Untranslatable mode)
{
	if (mode == UNTRANSLATABLE_RAISES)
		ereport(ERROR,
				errcode(ERRCODE_UNTRANSLATABLE_CHARACTER),
				errmsg("a character has no equivalent in UTF-8"));
	write_code_unit(out, REPLACEMENT_CHARACTER);
}

/* Counts the ASCII bytes at the start of the text. */
static int
ascii_prefix(const char *text, int length)
{
	int count = 0;

	while (count < length && !IS_HIGHBIT_SET(text[count]))
		count++;
	return count;
}

/* Rewrites the buffer from "start".  Returns false if anything was replaced. */
bool
transcode_json(Transcoder *transcoder, StringInfo out, int start, Untranslatable mode)
{
	bool exact = true;
	int length;
	char *text;

	Assert(start >= 0 && start <= out->len);
	start += ascii_prefix(out->data + start, out->len - start);
	length = out->len - start;
	if (length <= 0)
		return true;
	text = palloc(length);
	memcpy(text, out->data + start, length);
	out->len = start;

	for (int done = 0; done < length;)
	{
		int used = ascii_prefix(text + done, length - done);

		CHECK_FOR_INTERRUPTS();
		if (used > 0)
			writer_append(out, text + done, used);
		else
		{
			used = pg_encoding_verifymbchar(transcoder->encoding, text + done, length - done);
			if (used < 0 || !write_character(transcoder, out, text + done, used))
			{
				write_replacement(out, mode);
				exact = false;
			}
		}
		done += Max(used, 1);
	}
	pfree(text);
	return exact;
}

/*
 * scalar.h
 *		Prints common types without the server's allocation and printf.
 */
#ifndef FILTERDECODE_SCALAR_H
#define FILTERDECODE_SCALAR_H

#include "datatype/timestamp.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/uuid.h"

#include "base/compat.h"
#include "format/writer.h"

/* Detoasts a varlena, which may keep a short header. */
static inline struct varlena *
scalar_unpack(Datum value)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);

	if (unlikely(VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL(stored)))
		return pg_detoast_datum_packed(stored);
	return stored;
}

/*
 * Each function writes at the cursor and returns the new cursor.  It may also
 * scribble beyond that, but stays within SCALAR_ROOM unless it says otherwise.
 */
#define SCALAR_ROOM 64

/* Prints an integer. */
static inline char *
scalar_int(char *cursor, int64 value)
{
	return cursor + pg_lltoa(value, cursor);
}

/* Appends an integer to a buffer. */
static inline void
scalar_append_int(StringInfo out, int64 value)
{
	writer_commit(out, scalar_int(writer_reserve(out, SCALAR_ROOM), value));
}

extern char *scalar_uuid(char *cursor, const pg_uuid_t *uuid);
extern char *scalar_lsn(char *cursor, uint64 lsn);
extern char *scalar_time(char *cursor, TimeADT time);

/* ISO 8601; these return NULL outside the years 1 to 9999. */
extern char *scalar_date(char *cursor, DateADT date);
extern char *scalar_timestamp(char *cursor, Timestamp timestamp, char separator);

/* A numeric's stored form, which may be unaligned. */
typedef struct NumericParts
{
	const char *special; /* "NaN" and the like, or NULL */
	bool negative;
	int weight;
	int scale;
	int ndigits;
	const char *digits;
} NumericParts;

extern size_t scalar_numeric_parts(const char *data, size_t length, NumericParts *parts);
extern char *scalar_numeric(char *cursor, const NumericParts *parts);

/* Appends a numeric to a buffer. */
static inline void
scalar_append_numeric(StringInfo out, const void *detoasted)
{
	NumericParts parts;
	size_t room =
		scalar_numeric_parts(VARDATA_ANY(detoasted), VARSIZE_ANY_EXHDR(detoasted), &parts);

	writer_commit(out, scalar_numeric(writer_reserve(out, room), &parts));
}

#endif

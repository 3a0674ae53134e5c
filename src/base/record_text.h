/*
 * record_text.h
 *		Numbers and names as one text, which reads the same on every major.
 */
#ifndef FILTERDECODE_RECORD_TEXT_H
#define FILTERDECODE_RECORD_TEXT_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef struct RecordReader
{
	List *fields;
	int next;
} RecordReader;

extern void record_put_number(StringInfo out, uint32 number);
extern void record_put_name(StringInfo out, const char *name);

extern RecordReader record_reader(const char *text);
extern uint32 record_get_number(RecordReader *reader, uint32 maximum);
extern char *record_get_name(RecordReader *reader);
extern void record_report_malformed(void);

/* Are there fields left to read? */
static inline bool
record_has_more(const RecordReader *reader)
{
	return reader->next < list_length(reader->fields);
}

#endif

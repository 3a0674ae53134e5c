/*
 * quote.h
 *		Puts names and values into SQL, and into the text format of COPY.
 */
#ifndef FILTERDECODE_QUOTE_H
#define FILTERDECODE_QUOTE_H

#include "access/xlogdefs.h"

#include "base/pool.h"

extern char *quote_name(const char *name);
extern char *quote_qualified(const char *schema, const char *name);
extern char *quote_names(List names);
extern char *quote_literal(const char *text);
extern char *array_text(List texts);
extern char *lsn_text(XLogRecPtr lsn);
extern XLogRecPtr lsn_parse(const char *text);
extern void copy_append_value(StringInfo line, const char *text, int length);
extern void copy_end_line(StringInfo line, int start);

#endif

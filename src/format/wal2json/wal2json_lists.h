/*
 * wal2json_lists.h
 *		Lists of words and tables, in wal2json's syntax.
 */
#ifndef FILTERDECODE_WAL2JSON_LISTS_H
#define FILTERDECODE_WAL2JSON_LISTS_H

#include "nodes/pg_list.h"

extern List *wal2json_parse_words(const char *option, const char *text);
extern List *wal2json_parse_tables(const char *option, const char *text);
extern bool wal2json_has_word(const List *words, const char *word);
extern bool wal2json_has_table(const List *tables, const char *schema, const char *table);

#endif

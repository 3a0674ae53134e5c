/*
 * word_lists.h
 *		The words that fake values are made of.
 */
#ifndef FILTERDECODE_WORD_LISTS_H
#define FILTERDECODE_WORD_LISTS_H

#define MAX_FIRST_NAME_LENGTH 7

typedef struct WordList
{
	const char *const *words;
	int count;
} WordList;

extern const WordList first_names;
extern const WordList last_names;
extern const WordList place_stems;
extern const WordList place_endings;
extern const WordList street_kinds;
extern const WordList company_trades;
extern const WordList company_forms;
extern const WordList filler_words;

#endif

/*
 * column_topic.h
 *		Guesses from its name what a column holds.
 */
#ifndef FILTERDECODE_COLUMN_TOPIC_H
#define FILTERDECODE_COLUMN_TOPIC_H

typedef enum TopicKind
{
	TOPIC_UNKNOWN,
	TOPIC_HARMLESS,
	TOPIC_REFERENCE, /* an ID, which is harmless unless it means something elsewhere */
	TOPIC_TEXT, /* sensitive as text, but not as a number or a date */
	TOPIC_IDENTIFIER, /* as text or as a number, it identifies someone or lets them in */
	TOPIC_PRIVATE, /* sensitive in any type */
	TOPIC_BIRTH,
} TopicKind;

typedef struct Topic
{
	TopicKind kind;
	const char *description; /* for the draft's comment */
	const char *function; /* that masks it as text; NULL to leave no trace */
	const char *words; /* see has_keyword() */
} Topic;

extern const Topic *column_topic(const char *table, const char *column);
extern bool column_topic_is_row_number(const char *column);
extern bool column_topic_is_serial(const char *column);

#endif

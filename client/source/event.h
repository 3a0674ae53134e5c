/*
 * event.h
 *		One line of the plugin's JSON format.
 */
#ifndef FILTERDECODE_CLIENT_EVENT_H
#define FILTERDECODE_CLIENT_EVENT_H

#include "access/xlogdefs.h"

#include "base/json.h"

typedef enum Op
{
	OP_INSERT,
	OP_UPDATE,
	OP_DELETE,
	OP_UPSERT,
	OP_BEGIN,
	OP_COMMIT,
	OP_TRUNCATE,
	OP_SCHEMA,
	OP_TYPE,
	OP_STALE,
	OP_SKIPPED,
	OP_OTHER, /* to be ignored */
} Op;

/* The name of a table or a type. */
typedef struct QualifiedName
{
	const char *schema;
	const char *name;
} QualifiedName;

/* Fields that the line lacks are NULL or zero. */
typedef struct Event
{
	Op op;
	const Json *json; /* the whole of it */
	QualifiedName copy; /* the view if there is one, else the table */
	XLogRecPtr lsn;
	const Json *key;
	const Json *old_row;
	const Json *new_row;

	/* An event that was only skimmed has these, "op" and "lsn". */
	const char *line;
	size_t length;
} Event;

extern void event_parse(Event *event, char *line, size_t length);
extern void event_skim(Event *event, const char *line, size_t length);
extern QualifiedName name_of_copy(const Json *object);
extern QualifiedName name_copy(QualifiedName name);
extern char *name_label(QualifiedName name);
extern char *name_quoted(QualifiedName name);

/* Are two names the same? */
static inline bool
name_equal(QualifiedName a, QualifiedName b)
{
	return text_equal(a.name, b.name) && text_equal(a.schema, b.schema);
}

#endif

/*
 * directory.h
 *		The files of a "dir:" target, and what makes them durable.
 */
#ifndef FILTERDECODE_DIRECTORY_H
#define FILTERDECODE_DIRECTORY_H

#include "sink/line.h"

#define EVENT_FILE_SUFFIX ".jsonl"
#define ROTATION_PREFIX ".next."

typedef struct EventFile
{
	const char *name;
	XLogRecPtr position; /* of its last commit */
	int64 size; /* with what is buffered */
	int64 synced_size;
	StringInfoData buffer; /* "data" is NULL while nothing is buffered */
	bool is_new; /* nothing was ever written to it, as far as we know */
	bool is_in_transaction;

	bool is_unsynced;
	struct EventFile *next_unsynced;
	struct EventFile *next_buffered;
	struct EventFile *next_in_transaction;
} EventFile;

typedef struct Directory
{
	const char *path;
	int fd; /* -1 until it is opened */
	EventFile *buffered; /* a list */
	size_t buffered_bytes;
	EventFile *unsynced; /* a list */
	bool has_unsynced_names;
} Directory;

/* directory.c */
extern Directory *directory_create(const char *path);
extern _Noreturn void directory_fail(const Directory *directory, const char *action,
									 const char *name);
extern bool directory_try_lock(Directory *directory);
extern List directory_names(const Directory *directory);
extern const char *directory_read_state(Directory *directory);
extern void directory_write_state(Directory *directory, const char *text);
extern void directory_append(Directory *directory, EventFile *file, Span line);
extern void directory_note_unsynced(Directory *directory, EventFile *file);
extern void directory_flush(Directory *directory);
extern EventFile *directory_sync(Directory *directory);
extern void directory_rotate(Directory *directory, EventFile *file);

/* recovery.c */
extern List recover_names(const Directory *directory);
extern void recover_file(Directory *directory, EventFile *file, XLogRecPtr durable);

#endif

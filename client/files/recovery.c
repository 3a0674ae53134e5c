/*
 * recovery.c
 *		Finds where an event file must go on after a crash.
 *
 * The stream starts again at the stored position, up to which every file is synced.
 * A file may have more.  Its whole transactions stay, since a reader may have taken
 * them, and the stream skips them for that file.  The rest is cut off.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/failure.h"
#include "files/directory.h"

#define BEGIN_OPENING "{\"op\":\"begin\","
#define COMMIT_OPENING "{\"op\":\"commit\","

/* Longer than any commit line. */
#define MAX_COMMIT_LENGTH 100

/* A file's content, for release_mapping(). */
typedef struct Mapping
{
	int fd;
	void *data;
	size_t size;
} Mapping;

/*
 * Completes the rotations that a crash has interrupted, and lists the event files.
 */
List
recover_names(const Directory *directory)
{
	List names = {0};

	foreach (const char, name, directory_names(directory))
	{
		const char *successor = name + strlen(ROTATION_PREFIX);

		if (name[0] != '.')
			list_append(&names, name);
		else if (strncmp(name, ROTATION_PREFIX, strlen(ROTATION_PREFIX)) == 0 &&
				 faccessat(directory->fd, successor, F_OK, 0) != 0)
		{
			if (errno != ENOENT || renameat(directory->fd, name, directory->fd, successor) != 0)
				directory_fail(directory, "rotate", successor);
			list_append(&names, successor);
		}
	}
	return names;
}

/* Unmaps and closes. */
static void
release_mapping(void *arg)
{
	const Mapping *mapping = arg;

	if (mapping->data != MAP_FAILED)
		munmap(mapping->data, mapping->size);
	close(mapping->fd);
}

/* Opens and maps a file, until the current pool ends. */
static const Mapping *
map_file(const Directory *directory, const char *name)
{
	Mapping *mapping = pool_alloc(sizeof(Mapping));
	struct stat status;

	*mapping = (Mapping){openat(directory->fd, name, O_RDWR | O_NOFOLLOW), MAP_FAILED};
	if (mapping->fd < 0)
		directory_fail(directory, "open", name);
	pool_on_release(release_mapping, mapping);
	if (fstat(mapping->fd, &status) != 0 ||
		((mapping->size = status.st_size) > 0 &&
		 (mapping->data = mmap(NULL, mapping->size, PROT_READ, MAP_SHARED, mapping->fd, 0)) ==
			 MAP_FAILED))
		directory_fail(directory, "read", name);
	return mapping;
}

/* The position of a whole commit line, or an invalid one for any other line. */
static XLogRecPtr
commit_position(const char *line, size_t length)
{
	char copy[MAX_COMMIT_LENGTH] = {0};
	Event event;

	if (length >= sizeof(copy) || line[length - 1] != '\n')
		return InvalidXLogRecPtr;
	memcpy(copy, line, length);
	if (strncmp(copy, COMMIT_OPENING, strlen(COMMIT_OPENING)) != 0)
		return InvalidXLogRecPtr;
	event_skim(&event, copy, length - 1);
	return event.lsn;
}

/*
 * Reads back to the last commit that is known to be synced, and sets the file's
 * sizes and position.  After a power failure, blocks that never reached the disk
 * read as zeros, and nothing that follows those can stay.
 */
static void
find_end(EventFile *file, const char *data, size_t size, XLogRecPtr durable)
{
	size_t start = size;

	for (size_t end = size; end > 0; end = start)
	{
		XLogRecPtr position = InvalidXLogRecPtr;

		for (start = end - 1; start > 0 && data[start - 1] != '\n';)
			start--;
		if (memchr(data + start, '\0', end - start) != NULL)
			file->size = file->position = 0;
		else
			position = commit_position(data + start, end - start);
		if (position == InvalidXLogRecPtr)
			continue;

		if (file->size == 0)
		{
			file->size = (int64) end;
			file->position = position;
		}
		if (position <= durable)
		{
			file->synced_size = (int64) end;
			return;
		}
	}
}

/* Cuts a file back to its last whole transaction, and fills in its EventFile. */
void
recover_file(Directory *directory, EventFile *file, XLogRecPtr durable)
{
	Pool *pool = pool_push();
	const Mapping *mapping = map_file(directory, file->name);
	const char *data = mapping->data;

	if (mapping->size > 0 && data[0] != '\0' &&
		memcmp(data, BEGIN_OPENING, Min(mapping->size, strlen(BEGIN_OPENING))) != 0)
		fail(.message =
				 pool_printf("\"%s/%s\" is not a file of events", directory->path, file->name),
			 .hint = "Move it out of the directory.");
	find_end(file, data, mapping->size, durable);
	if ((size_t) file->size < mapping->size && ftruncate(mapping->fd, file->size) != 0)
		directory_fail(directory, "truncate", file->name);
	if ((size_t) file->synced_size < mapping->size)
		directory_note_unsynced(directory, file);
	file->is_new = file->size == 0;
	pool_pop(pool);
}

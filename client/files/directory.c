/*
 * directory.c
 *		The files of a "dir:" target, and what makes them durable.
 *
 * Lines are buffered for each file, and a file is open only while a buffer is
 * written.  So any number of routes takes two descriptors.
 */
#include "postgres_fe.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/failure.h"
#include "files/directory.h"

#define STATE_FILE ".filterdecode"
#define STATE_FILE_IN_CAPITALS ".FILTERDECODE"
#define NEW_STATE_FILE ".filterdecode.new"

/* The bytes to buffer for one file, and for all. */
#define FILE_BUFFER_SIZE (128 * 1024)
#define TOTAL_BUFFER_SIZE (8 * 1024 * 1024)

/* With more files than this, one sync of the file system is cheaper than one of each. */
#define MAX_SEPARATE_SYNCS 16

/* The umask decides who can read. */
#define FILE_MODE 0666
#define DIRECTORY_MODE 0777

/* Frees what is not in the directory's pool.  What is buffered is lost, and will come again. */
static void
release_directory(void *arg)
{
	const Directory *directory = arg;

	for (const EventFile *file = directory->buffered; file != NULL; file = file->next_buffered)
		free(file->buffer.data);
	if (directory->fd >= 0)
		close(directory->fd);
}

/* Sets up for a directory that need not exist, until the current pool ends. */
Directory *
directory_create(const char *path)
{
	Directory *directory = pool_alloc(sizeof(Directory));
	char *absolute;

	if (path[0] == '\0' || (absolute = make_absolute_path(path)) == NULL)
		fail(.message = "the target names no directory", .hint = "Write it as dir:PATH.");
	directory->path = pool_strdup(absolute);
	free(absolute);
	directory->fd = open(directory->path, O_RDONLY | O_DIRECTORY);
	if (directory->fd < 0 && errno != ENOENT)
		directory_fail(directory, "open", "");
	pool_on_release(release_directory, directory);

	/* A limit on the size of files is to be an error like a full disk. */
	pqsignal(SIGXFSZ, SIG_IGN);
	return directory;
}

/* Raises errno for a file, or for "" the directory.  A lack of space may pass. */
void
directory_fail(const Directory *directory, const char *action, const char *name)
{
	bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;

	fail(.kind = is_full ? FAILURE_TRANSIENT : FAILURE_ERROR,
		 .message = pool_printf("could not %s \"%s/%s\": %m", action, directory->path, name),
		 .hint =
			 is_full ? "Make room. Until then, the slot keeps the changes on the source." : NULL);
}

/* Closes a file and returns whether all went well, with errno that of the first failure. */
static bool
close_after(int fd, bool succeeded)
{
	int first_errno = errno;
	bool closed = fd >= 0 && close(fd) == 0;

	if (!succeeded)
		errno = first_errno;
	return succeeded && closed;
}

/* Syncs a file or a directory, and returns whether that worked. */
static bool
sync_file(const Directory *directory, const char *name)
{
	int fd = openat(directory->fd, name, O_RDONLY);

	return close_after(fd, fd >= 0 && fsync(fd) == 0);
}

/* Creates the directory if need be, and locks it against other processes. */
bool
directory_try_lock(Directory *directory)
{
	if (directory->fd < 0 && (pg_mkdir_p(pool_strdup(directory->path), DIRECTORY_MODE) != 0 ||
							  (directory->fd = open(directory->path, O_RDONLY | O_DIRECTORY)) < 0 ||
							  !sync_file(directory, "..")))
		directory_fail(directory, "create", "");
	if (flock(directory->fd, LOCK_EX | LOCK_NB) == 0)
		return true;
	if (errno != EWOULDBLOCK)
		directory_fail(directory, "lock", "");
	return false;
}

/* The names of the event files.  A crash can leave some with ROTATION_PREFIX. */
List
directory_names(const Directory *directory)
{
	DIR *entries = opendir(directory->path);
	const struct dirent *entry;
	List names = {0};
	int read_errno;

	if (entries == NULL)
		directory_fail(directory, "read", "");
	while (errno = 0, (entry = readdir(entries)) != NULL)
		if (text_equal(strrchr(entry->d_name, '.'), EVENT_FILE_SUFFIX))
			list_append(&names, pool_strdup(entry->d_name));
	read_errno = errno;
	closedir(entries);
	if ((errno = read_errno) != 0)
		directory_fail(directory, "read", "");
	return names;
}

/* The text of the state file, or NULL if there is none. */
const char *
directory_read_state(Directory *directory)
{
	StringInfo text = pool_string();
	char block[8192];
	ssize_t length = -1;
	int fd;

	if (directory->fd < 0 ||
		((fd = openat(directory->fd, STATE_FILE, O_RDONLY)) < 0 && errno == ENOENT))
		return NULL;
	while (fd >= 0 && (length = read(fd, block, sizeof(block))) > 0)
		appendBinaryStringInfo(text, block, (int) length);
	if (!close_after(fd, length == 0))
		directory_fail(directory, "read", STATE_FILE);
	return text->data;
}

/* Writes bytes to a file, which is created if need be and opened with these flags too. */
static void
write_file(const Directory *directory, const char *name, int flags, Span bytes)
{
	int fd = openat(directory->fd, name, O_WRONLY | O_CREAT | O_NOFOLLOW | flags, FILE_MODE);
	ssize_t written = 0;

	while (fd >= 0 && bytes.length > 0 && (written = write(fd, bytes.data, bytes.length)) >= 0)
		bytes = (Span){bytes.data + written, bytes.length - written};
	if (!close_after(fd, fd >= 0 && written >= 0))
		directory_fail(directory, "write", name);
}

/* Replaces the state file, durably and at once. */
void
directory_write_state(Directory *directory, const char *text)
{
	write_file(directory, NEW_STATE_FILE, O_TRUNC, span_of(text));
	if (!sync_file(directory, NEW_STATE_FILE) ||
		renameat(directory->fd, NEW_STATE_FILE, directory->fd, STATE_FILE) != 0 ||
		fsync(directory->fd) != 0)
		directory_fail(directory, "write", STATE_FILE);
	if (faccessat(directory->fd, STATE_FILE_IN_CAPITALS, F_OK, 0) == 0)
		fail(.message = pool_printf("directory \"%s\" ignores the case of names", directory->path),
			 .detail = "Routes \"a\" and \"A\" would share a file.",
			 .hint = "Choose another file system.");
}

/* Has the next directory_sync() take care of a file. */
void
directory_note_unsynced(Directory *directory, EventFile *file)
{
	if (file->is_unsynced)
		return;
	directory->has_unsynced_names |= file->synced_size == 0;
	file->is_unsynced = true;
	file->next_unsynced = directory->unsynced;
	directory->unsynced = file;
}

/* Writes a file's buffer, and keeps its memory. */
static void
write_buffer(Directory *directory, EventFile *file)
{
	write_file(directory, file->name, O_APPEND, (Span){file->buffer.data, file->buffer.len});
	file->buffer.len = 0;
}

/* Writes all buffers, and frees them. */
void
directory_flush(Directory *directory)
{
	for (EventFile *file; (file = directory->buffered) != NULL;)
	{
		write_buffer(directory, file);
		free(file->buffer.data);
		file->buffer = (StringInfoData){0};
		directory->buffered = file->next_buffered;
	}
	directory->buffered_bytes = 0;
}

/* Adds a line and its newline to a file. */
void
directory_append(Directory *directory, EventFile *file, Span line)
{
	int capacity = file->buffer.maxlen;

	if (file->buffer.data == NULL)
	{
		initStringInfo(&file->buffer);
		file->next_buffered = directory->buffered;
		directory->buffered = file;
		directory_note_unsynced(directory, file);
	}
	if (file->buffer.len + line.length >= FILE_BUFFER_SIZE - 1)
		write_buffer(directory, file);
	if (unlikely(line.length >= FILE_BUFFER_SIZE))
		write_file(directory, file->name, O_APPEND, line);
	else
		appendBinaryStringInfo(&file->buffer, line.data, (int) line.length);
	appendStringInfoCharMacro(&file->buffer, '\n');
	file->size += (int64) line.length + 1;

	if ((directory->buffered_bytes += file->buffer.maxlen - capacity) >= TOTAL_BUFFER_SIZE)
		directory_flush(directory);
}

/* Syncs the unsynced files and their names, and returns whether that worked. */
static bool
try_sync(const Directory *directory)
{
#ifdef HAVE_SYNCFS
	int count = 0;

	for (const EventFile *file = directory->unsynced; file != NULL; file = file->next_unsynced)
		if (++count > MAX_SEPARATE_SYNCS)
			return syncfs(directory->fd) == 0;
#endif
	for (const EventFile *file = directory->unsynced; file != NULL; file = file->next_unsynced)
		if (!sync_file(directory, file->name))
			return false;
	return !directory->has_unsynced_names || fsync(directory->fd) == 0;
}

/*
 * Makes all that was written durable, and returns the list of those files.  After a
 * failed sync the kernel can show data that the disk lacks, so that is cut off.
 */
EventFile *
directory_sync(Directory *directory)
{
	EventFile *files = directory->unsynced;

	Assert(directory->buffered == NULL);
	if (!try_sync(directory))
	{
		int sync_errno = errno;

		for (const EventFile *file = files; file != NULL; file = file->next_unsynced)
			if (truncate(pool_printf("%s/%s", directory->path, file->name), file->synced_size) != 0)
				directory_fail(directory, "sync or truncate", file->name);
		errno = sync_errno;
		directory_fail(directory, "sync", "");
	}
	for (EventFile *file = files; file != NULL; file = file->next_unsynced)
	{
		file->synced_size = file->size;
		file->is_unsynced = false;
	}
	directory->unsynced = NULL;
	directory->has_unsynced_names = false;
	return files;
}

/* Names a file that is synced after its last commit, and leaves an empty one in its place. */
void
directory_rotate(Directory *directory, EventFile *file)
{
	const char *name = pool_printf("%s.%08X%08X", file->name, LSN_FORMAT_ARGS(file->position));
	const char *empty = pool_printf(ROTATION_PREFIX "%s", file->name);

	Assert(!file->is_unsynced);

	/* Only a source that has gone back in time can repeat a name. */
	if (faccessat(directory->fd, name, F_OK, 0) == 0)
		return;

	/* The empty file is made first, so that no crash or full disk lets us forget the route. */
	write_file(directory, empty, O_TRUNC, (Span){0});
	if (renameat(directory->fd, file->name, directory->fd, name) != 0 ||
		renameat(directory->fd, empty, directory->fd, file->name) != 0)
		directory_fail(directory, "rotate", file->name);
	file->size = file->synced_size = 0;
	directory->has_unsynced_names = true;
}

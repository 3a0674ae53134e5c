/*
 * stream.h
 *		The slot's events, over a replication connection.
 */
#ifndef FILTERDECODE_STREAM_H
#define FILTERDECODE_STREAM_H

#include "source/event.h"
#include "source/source.h"

typedef struct Stream Stream;

extern Stream *stream_start(const Source *source, XLogRecPtr position, List format_options,
							bool skims);
extern const Event *stream_peek(Stream *stream);
extern void stream_advance(Stream *stream);
extern bool stream_wait(Stream *stream, int timeout);
extern XLogRecPtr stream_decoded_position(const Stream *stream);
extern bool stream_take_reply_request(Stream *stream);
extern void stream_confirm(Stream *stream, XLogRecPtr position);
extern void stream_stop(Stream *stream);

#endif

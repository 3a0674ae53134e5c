/*
 * file_sink.h
 *		The target "dir:": a file of JSON Lines for each route.
 */
#ifndef FILTERDECODE_FILE_SINK_H
#define FILTERDECODE_FILE_SINK_H

#include "sink/sink.h"

#define FILES_SCHEME "dir:"

extern Sink *file_sink_create(Source *source, const char *path);

#endif

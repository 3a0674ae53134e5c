/*
 * truncate.h
 *		Turns the emptying of tables into events.
 */
#ifndef FILTERDECODE_TRUNCATE_H
#define FILTERDECODE_TRUNCATE_H

#include "stream.h"

extern void truncate_deliver(Stream *stream, List *relids, List *plans, Truncation truncation);

#endif

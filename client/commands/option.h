/*
 * option.h
 *		The argument of -o.
 */
#ifndef FILTERDECODE_CLIENT_OPTION_H
#define FILTERDECODE_CLIENT_OPTION_H

#include "base/pool.h"

extern void option_parse(List *options, const char *argument);

#endif

/*
 * arguments.h
 *		Options given to a SQL function as name and value pairs.
 */
#ifndef FILTERDECODE_ARGUMENTS_H
#define FILTERDECODE_ARGUMENTS_H

#include "fmgr.h"

#include "options.h"

extern Options *arguments_to_options(FunctionCallInfo fcinfo);

#endif

/*
 * option_array.h
 *		Options given to a SQL function as name and value pairs.
 */
#ifndef FILTERDECODE_OPTION_ARRAY_H
#define FILTERDECODE_OPTION_ARRAY_H

#include "fmgr.h"

#include "pipeline/option_parser.h"

extern List *option_array_pairs(FunctionCallInfo fcinfo, int argument);
extern Options *options_from_array(FunctionCallInfo fcinfo);

#endif

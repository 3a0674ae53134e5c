/*
 * function_body.h
 *		Reads the body of an SQL function as one expression, taking no lock.
 */
#ifndef FILTERDECODE_FUNCTION_BODY_H
#define FILTERDECODE_FUNCTION_BODY_H

#include "access/htup.h"
#include "nodes/primnodes.h"

#include "base/options.h"

extern Node *function_body_parse(HeapTuple function, FuncExpr *call, const Options *options);

#endif

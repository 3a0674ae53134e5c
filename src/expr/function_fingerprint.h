/*
 * function_fingerprint.h
 *		Sums up the catalog rows that decide what an expression's functions return.
 */
#ifndef FILTERDECODE_FUNCTION_FINGERPRINT_H
#define FILTERDECODE_FUNCTION_FINGERPRINT_H

#include "nodes/primnodes.h"

extern uint64 function_fingerprint(Expr *planned);

#endif

/*
 * expr_size.h
 *		Refuses an expression that analysis would blow up.
 */
#ifndef FILTERDECODE_EXPR_SIZE_H
#define FILTERDECODE_EXPR_SIZE_H

#include "nodes/nodes.h"

extern void expansion_check(Node *raw);

#endif

/*
 * expansion.h
 *		Refuses an expression that analysis would blow up.
 */
#ifndef FILTERDECODE_EXPANSION_H
#define FILTERDECODE_EXPANSION_H

#include "nodes/nodes.h"

extern void expansion_check(Node *raw);

#endif

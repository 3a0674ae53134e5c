/*
 * sequences.h
 *		Sets the target's sequences to the source's values.
 */
#ifndef FILTERDECODE_SEQUENCES_H
#define FILTERDECODE_SEQUENCES_H

#include "postgres/pg_target.h"

extern void sequences_copy(PgTarget *target, bool exactly);

#endif

/*
 * send_type.h
 *		Describes enums, domains and composite types under option "include-schema".
 */
#ifndef FILTERDECODE_SEND_TYPE_H
#define FILTERDECODE_SEND_TYPE_H

#include "pipeline/output_state.h"

extern void send_type(OutputState *output, Oid type, List *earlier);
extern void send_types_of_shape(OutputState *output, Shape *shape);

#endif

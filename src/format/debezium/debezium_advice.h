/*
 * debezium_advice.h
 *		What Flink's reader of the Debezium format cannot take.
 */
#ifndef FILTERDECODE_DEBEZIUM_ADVICE_H
#define FILTERDECODE_DEBEZIUM_ADVICE_H

#include "base/event.h"

extern List *debezium_reader_warnings(const Shape *shape, int actions);

#endif
